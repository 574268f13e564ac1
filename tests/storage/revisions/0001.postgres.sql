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
    horizon bigint NOT NULL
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
CREATE TABLE public.nbstore_forgotten (
    model_id integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    received bigint NOT NULL,
    forgotten bigint NOT NULL
);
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
    subject text NOT NULL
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
    flags integer NOT NULL
);
CREATE TABLE public.nbstore_version (
    version_num character varying(32) NOT NULL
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
ALTER TABLE ONLY public.nbstore_categories ALTER COLUMN id SET DEFAULT nextval('public.nbstore_categories_id_seq'::regclass);
ALTER TABLE ONLY public.nbstore_models ALTER COLUMN id SET DEFAULT nextval('public.nbstore_models_id_seq'::regclass);
INSERT INTO public.nbstore_categories VALUES (2, 1, 'spam', 1, 4, 3, 7092);
INSERT INTO public.nbstore_categories VALUES (1, 1, 'ham', 1, 3, 3, 7092);
INSERT INTO public.nbstore_documents VALUES (1, 'one', 1, 'correction', 1798871050, 1798871050453644, 1, NULL, '\x785eab564a2bca4c49ac54b232d451ca29cd4bce00b3f2f394ac0c6b018b4308d4');
INSERT INTO public.nbstore_documents VALUES (1, 'two', 2, 'correction', 1798871050, 1798871050453757, 1, NULL, '\x785eab564ace484d2c50b232d2512ac8ccc92956b232d4517adadaab6465580b008bee097b');
INSERT INTO public.nbstore_feature_counts VALUES (1, 'friday', 1, 1, 1, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, 'lunch', 1, 1, 1, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, 'on', 1, 1, 1, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, 'cheap', 2, 1, 2, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, 'pills', 2, 1, 1, 2364);
INSERT INTO public.nbstore_feature_counts VALUES (1, '免', 2, 1, 1, 2364);
INSERT INTO public.nbstore_forgotten VALUES (1, 'gone', 1798871050, 1798871050474031);
INSERT INTO public.nbstore_models VALUES (1, 'default', '{"threshold.weighted.spam":3.0}', 6, 3, 0);
INSERT INTO public.nbstore_version VALUES ('0001');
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
ALTER TABLE ONLY public.nbstore_version
    ADD CONSTRAINT nbstore_version_pkc PRIMARY KEY (version_num);
