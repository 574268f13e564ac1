SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.nbstore_categories (
    id integer NOT NULL,
    model_id integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    documents bigint NOT NULL,
    occurrences bigint NOT NULL,
    presences bigint NOT NULL,
    weight bigint NOT NULL
);
CREATE TABLE public.nbstore_models (
    id integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    settings text NOT NULL,
    vocabulary bigint NOT NULL,
    generation bigint NOT NULL,
    horizon bigint NOT NULL,
    base_id integer
);
CREATE VIEW public.category_counts AS
 SELECT m.name AS model,
    c.name AS category,
    c.documents,
    c.occurrences
   FROM (public.nbstore_models m
     JOIN public.nbstore_categories c ON ((c.model_id = m.id)));
CREATE TABLE public.nbstore_feature_counts (
    model_id integer NOT NULL,
    feature text NOT NULL COLLATE pg_catalog."C",
    category_id integer NOT NULL,
    documents bigint NOT NULL,
    occurrences bigint NOT NULL,
    weight bigint NOT NULL
)
WITH (fillfactor='70');
CREATE VIEW public.counts AS
 SELECT m.name AS model,
    f.feature,
    c.name AS category,
    f.documents,
    f.occurrences
   FROM ((public.nbstore_models m
     JOIN public.nbstore_feature_counts f ON ((f.model_id = m.id)))
     JOIN public.nbstore_categories c ON ((c.id = f.category_id)));
CREATE TABLE public.nbstore_documents (
    model_id integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    category_id integer NOT NULL,
    origin text NOT NULL,
    received bigint NOT NULL,
    learned bigint NOT NULL,
    extractor integer NOT NULL,
    source text,
    features bytea NOT NULL
);
CREATE VIEW public.learned_documents AS
 SELECT m.name AS model,
    d.id,
    c.name AS category,
    d.origin,
    to_timestamp((d.received)::double precision) AS received,
    to_timestamp(((d.learned / 1000000))::double precision) AS learned,
    d.source
   FROM ((public.nbstore_models m
     JOIN public.nbstore_documents d ON ((d.model_id = m.id)))
     JOIN public.nbstore_categories c ON ((c.id = d.category_id)));
CREATE TABLE public.nbstore_journal (
    model_id integer NOT NULL,
    number bigint NOT NULL,
    "time" bigint NOT NULL,
    mailbox text NOT NULL,
    id text NOT NULL,
    action text NOT NULL,
    state text NOT NULL,
    folder text NOT NULL,
    target text,
    category text,
    score double precision,
    reason text NOT NULL,
    sender text NOT NULL,
    subject text NOT NULL,
    clues text,
    origin text,
    former_category text,
    former_origin text
);
CREATE VIEW public.mail_decisions AS
 SELECT m.name AS model,
    to_timestamp((j."time")::double precision) AS "time",
    j.mailbox,
    j.action,
    j.folder,
    j.target,
    j.category,
    j.score,
    j.sender,
    j.subject
   FROM (public.nbstore_models m
     JOIN public.nbstore_journal j ON ((j.model_id = m.id)))
  WHERE (j.state = ANY (ARRAY['done'::text, 'undone'::text]));
CREATE TABLE public.nbstore_agenda (
    model_id integer NOT NULL,
    mailbox integer NOT NULL,
    due bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.nbstore_categories_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.nbstore_categories_id_seq OWNED BY public.nbstore_categories.id;
CREATE TABLE public.nbstore_forgotten (
    model_id integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    received bigint NOT NULL,
    forgotten bigint NOT NULL
);
CREATE TABLE public.nbstore_held (
    model_id integer NOT NULL,
    mailbox integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.nbstore_mailboxes (
    model_id integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL
);
CREATE TABLE public.nbstore_messages (
    model_id integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    mailbox integer NOT NULL,
    state text NOT NULL
);
CREATE SEQUENCE public.nbstore_models_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.nbstore_models_id_seq OWNED BY public.nbstore_models.id;
CREATE TABLE public.nbstore_places (
    model_id integer NOT NULL,
    place text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    flags integer NOT NULL,
    modified bigint DEFAULT '0'::bigint NOT NULL,
    size bigint DEFAULT '0'::bigint NOT NULL,
    awaited text
);
CREATE TABLE public.nbstore_requests (
    model_id integer NOT NULL,
    mailbox integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    request text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.nbstore_senders (
    model_id integer NOT NULL,
    address text NOT NULL COLLATE pg_catalog."C",
    sent_from bigint NOT NULL,
    wrote_to bigint NOT NULL,
    rescued bigint NOT NULL,
    junked bigint NOT NULL
);
CREATE TABLE public.nbstore_unreviewed (
    model_id integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    review_with text NOT NULL,
    due bigint NOT NULL
);
CREATE TABLE public.nbstore_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.nbstore_withheld (
    model_id integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    category text NOT NULL COLLATE pg_catalog."C",
    origin text NOT NULL COLLATE pg_catalog."C"
);
CREATE VIEW public.probabilities AS
 SELECT rates.model,
    rates.feature,
    rates.category,
    rates.probability,
    (((rates.strength * rates.assumed) + (rates.seen * rates.probability)) / (rates.strength + rates.seen)) AS weighted_probability
   FROM ( SELECT m.name AS model,
            f.feature,
            c.name AS category,
            ((COALESCE(own.documents, (0)::bigint))::double precision / (c.documents)::double precision) AS probability,
            ( SELECT (sum(o.documents))::double precision AS sum
                   FROM public.nbstore_feature_counts o
                  WHERE ((o.model_id = f.model_id) AND (o.feature = f.feature))) AS seen,
            COALESCE((((m.settings)::json ->> 'strength'::text))::double precision, (1.0)::double precision) AS strength,
            COALESCE((((m.settings)::json ->> 'assumed'::text))::double precision, (0.5)::double precision) AS assumed
           FROM (((public.nbstore_models m
             JOIN public.nbstore_feature_counts f ON ((f.model_id = m.id)))
             JOIN public.nbstore_categories c ON ((c.model_id = m.id)))
             LEFT JOIN public.nbstore_feature_counts own ON (((own.model_id = f.model_id) AND (own.feature = f.feature) AND (own.category_id = c.id))))
          WHERE (f.category_id = ( SELECT min(o.category_id) AS min
                   FROM public.nbstore_feature_counts o
                  WHERE ((o.model_id = f.model_id) AND (o.feature = f.feature))))) rates;
CREATE VIEW public.telling_features AS
 SELECT counted.model,
    counted.category,
    counted.feature,
    counted.documents,
    (counted.everywhere - counted.documents) AS elsewhere,
    COALESCE((((((counted.documents)::double precision * counted.total) - ((counted.everywhere)::double precision * counted.size)) * abs((((counted.documents)::double precision * counted.total) - ((counted.everywhere)::double precision * counted.size)))) / NULLIF((((counted.size * (counted.total - counted.size)) * (counted.everywhere)::double precision) * (counted.total - (counted.everywhere)::double precision)), (0)::double precision)), (0)::double precision) AS strength
   FROM ( SELECT m.name AS model,
            c.name AS category,
            f.feature,
            f.documents,
            (c.documents)::double precision AS size,
            m.total,
            ( SELECT (sum(o.documents))::bigint AS sum
                   FROM public.nbstore_feature_counts o
                  WHERE ((o.model_id = f.model_id) AND (o.feature = f.feature))) AS everywhere
           FROM ((( SELECT m_1.id,
                    m_1.name,
                    (sum(c_1.documents))::double precision AS total,
                    COALESCE((((m_1.settings)::json ->> 'phrases'::text) = 'true'::text), false) AS has_phrases
                   FROM (public.nbstore_models m_1
                     JOIN public.nbstore_categories c_1 ON ((c_1.model_id = m_1.id)))
                  GROUP BY m_1.id, m_1.name, m_1.settings) m
             JOIN public.nbstore_feature_counts f ON ((f.model_id = m.id)))
             JOIN public.nbstore_categories c ON ((c.id = f.category_id)))
          WHERE (NOT (m.has_phrases AND (substr(f.feature, length(f.feature)) = '*'::text)))) counted;
ALTER TABLE ONLY public.nbstore_categories ALTER COLUMN id SET DEFAULT nextval('public.nbstore_categories_id_seq'::regclass);
ALTER TABLE ONLY public.nbstore_models ALTER COLUMN id SET DEFAULT nextval('public.nbstore_models_id_seq'::regclass);
INSERT INTO public.nbstore_categories VALUES (2, 1, 'spam', 1, 4, 3, 7092);
INSERT INTO public.nbstore_categories VALUES (1, 1, 'ham', 1, 3, 3, 7092);
INSERT INTO public.nbstore_documents VALUES (1, 'one', 1, 'correction', 1798912570, 1798912570139720, 0, NULL, '\x785eab564a2bca4c49ac54b232d451ca29cd4bce00b3f2f394ac0c6b018b4308d4');
INSERT INTO public.nbstore_documents VALUES (1, 'two', 2, 'correction', 1798912570, 1798912570150995, 0, NULL, '\x785eab564ace484d2c50b232d2512ac8ccc92956b232d4517adadaab6465580b008bee097b');
INSERT INTO public.nbstore_feature_counts VALUES (1, 'friday', 1, 1, 1, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, 'lunch', 1, 1, 1, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, 'on', 1, 1, 1, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, 'cheap', 2, 1, 2, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, 'pills', 2, 1, 1, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, '免', 2, 1, 1, 2364);
INSERT INTO public.nbstore_forgotten VALUES (1, 'gone', 1798912570, 1798912570169480);
INSERT INTO public.nbstore_models VALUES (1, 'default', '{"threshold.weighted.spam":3.0}', 6, 5, 0, NULL);
INSERT INTO public.nbstore_version VALUES ('0002');
SELECT pg_catalog.setval('public.nbstore_categories_id_seq', 2, true);
SELECT pg_catalog.setval('public.nbstore_models_id_seq', 1, true);
ALTER TABLE ONLY public.nbstore_agenda
    ADD CONSTRAINT nbstore_agenda_pkey PRIMARY KEY (model_id, mailbox, due, id);
ALTER TABLE ONLY public.nbstore_categories
    ADD CONSTRAINT nbstore_categories_name UNIQUE (model_id, name);
ALTER TABLE ONLY public.nbstore_categories
    ADD CONSTRAINT nbstore_categories_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.nbstore_documents
    ADD CONSTRAINT nbstore_documents_pkey PRIMARY KEY (model_id, id);
ALTER TABLE ONLY public.nbstore_feature_counts
    ADD CONSTRAINT nbstore_feature_counts_pkey PRIMARY KEY (model_id, feature, category_id);
ALTER TABLE ONLY public.nbstore_forgotten
    ADD CONSTRAINT nbstore_forgotten_pkey PRIMARY KEY (model_id, id);
ALTER TABLE ONLY public.nbstore_held
    ADD CONSTRAINT nbstore_held_pkey PRIMARY KEY (model_id, mailbox, id);
ALTER TABLE ONLY public.nbstore_journal
    ADD CONSTRAINT nbstore_journal_pkey PRIMARY KEY (model_id, number);
ALTER TABLE ONLY public.nbstore_mailboxes
    ADD CONSTRAINT nbstore_mailboxes_pkey PRIMARY KEY (model_id, name);
ALTER TABLE ONLY public.nbstore_messages
    ADD CONSTRAINT nbstore_messages_pkey PRIMARY KEY (model_id, id, mailbox);
ALTER TABLE ONLY public.nbstore_models
    ADD CONSTRAINT nbstore_models_name UNIQUE (name);
ALTER TABLE ONLY public.nbstore_models
    ADD CONSTRAINT nbstore_models_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.nbstore_places
    ADD CONSTRAINT nbstore_places_pkey PRIMARY KEY (model_id, place);
ALTER TABLE ONLY public.nbstore_requests
    ADD CONSTRAINT nbstore_requests_pkey PRIMARY KEY (model_id, mailbox, id, request);
ALTER TABLE ONLY public.nbstore_senders
    ADD CONSTRAINT nbstore_senders_pkey PRIMARY KEY (model_id, address);
ALTER TABLE ONLY public.nbstore_unreviewed
    ADD CONSTRAINT nbstore_unreviewed_pkey PRIMARY KEY (model_id, id);
ALTER TABLE ONLY public.nbstore_version
    ADD CONSTRAINT nbstore_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.nbstore_withheld
    ADD CONSTRAINT nbstore_withheld_pkey PRIMARY KEY (model_id, id, category, origin);
