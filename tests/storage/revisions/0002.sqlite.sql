PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE nbstore_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT nbstore_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO nbstore_version VALUES('0002');
CREATE TABLE nbstore_models (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	vocabulary BIGINT NOT NULL, 
	generation BIGINT NOT NULL, 
	horizon BIGINT NOT NULL, base_id INTEGER, 
	CONSTRAINT nbstore_models_name UNIQUE (name)
);
INSERT INTO nbstore_models VALUES(1,'default','{"threshold.weighted.spam":3.0}',6,5,0,NULL);
CREATE TABLE nbstore_categories (
	id INTEGER NOT NULL, 
	model_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	documents BIGINT NOT NULL, 
	occurrences BIGINT NOT NULL, 
	presences BIGINT NOT NULL, 
	weight BIGINT NOT NULL, 
	PRIMARY KEY (id), 
	CONSTRAINT nbstore_categories_name UNIQUE (model_id, name)
);
INSERT INTO nbstore_categories VALUES(1,1,'ham',1,3,3,7092);
INSERT INTO nbstore_categories VALUES(2,1,'spam',1,4,3,7092);
CREATE TABLE nbstore_feature_counts (
	model_id INTEGER NOT NULL, 
	feature TEXT NOT NULL, 
	category_id INTEGER NOT NULL, 
	documents BIGINT NOT NULL, 
	occurrences BIGINT NOT NULL, 
	weight BIGINT NOT NULL, 
	PRIMARY KEY (model_id, feature, category_id)
)
 WITHOUT ROWID

;
INSERT INTO nbstore_feature_counts VALUES(1,'cheap',2,1,2,2364);
INSERT INTO nbstore_feature_counts VALUES(1,'friday',1,1,1,2364);
INSERT INTO nbstore_feature_counts VALUES(1,'lunch',1,1,1,2364);
INSERT INTO nbstore_feature_counts VALUES(1,'on',1,1,1,2364);
INSERT INTO nbstore_feature_counts VALUES(1,'pills',2,1,1,2364);
INSERT INTO nbstore_feature_counts VALUES(1,'免',2,1,1,2364);
CREATE TABLE nbstore_documents (
	model_id INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	category_id INTEGER NOT NULL, 
	origin TEXT NOT NULL, 
	received BIGINT NOT NULL, 
	learned BIGINT NOT NULL, 
	extractor INTEGER NOT NULL, 
	source TEXT, 
	features BLOB NOT NULL, 
	PRIMARY KEY (model_id, id)
);
INSERT INTO nbstore_documents VALUES(1,'one',1,'correction',1798912569,1798912569424715,0,NULL,X'785eab564a2bca4c49ac54b232d451ca29cd4bce00b3f2f394ac0c6b018b4308d4');
INSERT INTO nbstore_documents VALUES(1,'two',2,'correction',1798912569,1798912569431416,0,NULL,X'785eab564ace484d2c50b232d2512ac8ccc92956b232d4517adadaab6465580b008bee097b');
CREATE TABLE nbstore_forgotten (
	model_id INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	received BIGINT NOT NULL, 
	forgotten BIGINT NOT NULL, 
	PRIMARY KEY (model_id, id)
)
 WITHOUT ROWID

;
INSERT INTO nbstore_forgotten VALUES(1,'gone',1798912569,1798912569435726);
CREATE TABLE nbstore_mailboxes (
	model_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (model_id, name)
);
CREATE TABLE nbstore_places (
	model_id INTEGER NOT NULL, 
	place TEXT NOT NULL, 
	id TEXT NOT NULL, 
	flags INTEGER NOT NULL, modified BIGINT DEFAULT '0' NOT NULL, size BIGINT DEFAULT '0' NOT NULL, awaited TEXT, 
	PRIMARY KEY (model_id, place)
)
 WITHOUT ROWID

;
CREATE TABLE nbstore_messages (
	model_id INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	mailbox INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (model_id, id, mailbox)
);
CREATE TABLE nbstore_agenda (
	model_id INTEGER NOT NULL, 
	mailbox INTEGER NOT NULL, 
	due BIGINT NOT NULL, 
	id TEXT NOT NULL, 
	PRIMARY KEY (model_id, mailbox, due, id)
)
 WITHOUT ROWID

;
CREATE TABLE nbstore_journal (
	model_id INTEGER NOT NULL, 
	number BIGINT NOT NULL, 
	time BIGINT NOT NULL, 
	mailbox TEXT NOT NULL, 
	id TEXT NOT NULL, 
	action TEXT NOT NULL, 
	state TEXT NOT NULL, 
	folder TEXT NOT NULL, 
	target TEXT, 
	category TEXT, 
	score DOUBLE, 
	reason TEXT NOT NULL, 
	sender TEXT NOT NULL, 
	subject TEXT NOT NULL, clues TEXT, origin TEXT, former_category TEXT, former_origin TEXT, 
	PRIMARY KEY (model_id, number)
);
CREATE TABLE nbstore_withheld (
	model_id INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	category TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	PRIMARY KEY (model_id, id, category, origin)
)
 WITHOUT ROWID

;
CREATE TABLE nbstore_unreviewed (
	model_id INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	review_with TEXT NOT NULL, 
	due BIGINT NOT NULL, 
	PRIMARY KEY (model_id, id)
)
 WITHOUT ROWID

;
CREATE TABLE nbstore_senders (
	model_id INTEGER NOT NULL, 
	address TEXT NOT NULL, 
	sent_from BIGINT NOT NULL, 
	wrote_to BIGINT NOT NULL, 
	rescued BIGINT NOT NULL, 
	junked BIGINT NOT NULL, 
	PRIMARY KEY (model_id, address)
)
 WITHOUT ROWID

;
CREATE TABLE nbstore_requests (
	model_id INTEGER NOT NULL, 
	mailbox INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	request TEXT NOT NULL, 
	PRIMARY KEY (model_id, mailbox, id, request)
)
 WITHOUT ROWID

;
CREATE TABLE nbstore_held (
	model_id INTEGER NOT NULL, 
	mailbox INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	PRIMARY KEY (model_id, mailbox, id)
)
 WITHOUT ROWID

;
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('nbstore_models',1);
CREATE VIEW counts AS
        SELECT m.name AS model, f.feature, c.name AS category, f.documents, f.occurrences
        FROM nbstore_models AS m
        JOIN nbstore_feature_counts AS f ON f.model_id = m.id
        JOIN nbstore_categories AS c ON c.id = f.category_id;
CREATE VIEW category_counts AS
        SELECT m.name AS model, c.name AS category, c.documents, c.occurrences
        FROM nbstore_models AS m
        JOIN nbstore_categories AS c ON c.model_id = m.id;
CREATE VIEW probabilities AS
        SELECT model, feature, category, probability,
               (strength * assumed + seen * probability) / (strength + seen) AS weighted_probability
        FROM (
            SELECT m.name AS model, f.feature, c.name AS category,
                   CAST(coalesce(own.documents, 0) AS double precision)
                       / c.documents AS probability,
                   (SELECT CAST(sum(o.documents) AS double precision) FROM nbstore_feature_counts AS o WHERE o.model_id = f.model_id AND o.feature = f.feature) AS seen,
                   coalesce(CAST(json_extract(m.settings, '$.strength') AS double precision), 1.0) AS strength,
                   coalesce(CAST(json_extract(m.settings, '$.assumed') AS double precision), 0.5) AS assumed
            FROM nbstore_models AS m
            JOIN nbstore_feature_counts AS f ON f.model_id = m.id
            JOIN nbstore_categories AS c ON c.model_id = m.id
            LEFT JOIN nbstore_feature_counts AS own
                ON own.model_id = f.model_id AND own.feature = f.feature AND own.category_id = c.id
            WHERE f.category_id = (SELECT min(o.category_id) FROM nbstore_feature_counts AS o WHERE o.model_id = f.model_id AND o.feature = f.feature)
        ) AS rates;
CREATE VIEW learned_documents AS
        SELECT m.name AS model, d.id, c.name AS category, d.origin,
               datetime(d.received, 'unixepoch') AS received, datetime(d.learned / 1000000, 'unixepoch') AS learned,
               d.source
        FROM nbstore_models AS m
        JOIN nbstore_documents AS d ON d.model_id = m.id
        JOIN nbstore_categories AS c ON c.id = d.category_id;
CREATE VIEW mail_decisions AS
        SELECT m.name AS model, datetime(j.time, 'unixepoch') AS time, j.mailbox, j.action, j.folder,
               j.target, j.category, j.score, j.sender, j.subject
        FROM nbstore_models AS m
        JOIN nbstore_journal AS j ON j.model_id = m.id
        WHERE j.state IN ('done', 'undone');
CREATE VIEW telling_features AS
        SELECT model, category, feature, documents, everywhere - documents AS elsewhere,
               coalesce(
                   (documents * total - everywhere * size)
                   * abs(documents * total - everywhere * size)
                   / nullif(size * (total - size) * everywhere * (total - everywhere), 0),
                   0
               ) AS strength
        FROM (
            SELECT m.name AS model, c.name AS category, f.feature, f.documents,
                   CAST(c.documents AS double precision) AS size, m.total,
                   (SELECT CAST(sum(o.documents) AS bigint) FROM nbstore_feature_counts AS o
                    WHERE o.model_id = f.model_id AND o.feature = f.feature) AS everywhere
            FROM (
                SELECT m.id, m.name, CAST(sum(c.documents) AS double precision) AS total,
                       coalesce(json_extract(m.settings, '$.phrases') = 1, false) AS has_phrases
                FROM nbstore_models AS m
                JOIN nbstore_categories AS c ON c.model_id = m.id
                GROUP BY m.id, m.name, m.settings
            ) AS m
            JOIN nbstore_feature_counts AS f ON f.model_id = m.id
            JOIN nbstore_categories AS c ON c.id = f.category_id
            WHERE NOT (m.has_phrases AND substr(f.feature, length(f.feature)) = '*')
        ) AS counted;
COMMIT;
