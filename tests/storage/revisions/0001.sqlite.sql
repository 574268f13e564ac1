PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE nbstore_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT nbstore_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO nbstore_version VALUES('0001');
CREATE TABLE nbstore_models (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	vocabulary BIGINT NOT NULL, 
	generation BIGINT NOT NULL, 
	horizon BIGINT NOT NULL, 
	CONSTRAINT nbstore_models_name UNIQUE (name)
);
INSERT INTO nbstore_models VALUES(1,'default','{"threshold.weighted.spam":3.0}',6,3,0);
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
INSERT INTO nbstore_documents VALUES(1,'one',1,'correction',1798871050,1798871050296755,1,NULL,X'785eab564a2bca4c49ac54b232d451ca29cd4bce00b3f2f394ac0c6b018b4308d4');
INSERT INTO nbstore_documents VALUES(1,'two',2,'correction',1798871050,1798871050296940,1,NULL,X'785eab564ace484d2c50b232d2512ac8ccc92956b232d4517adadaab6465580b008bee097b');
CREATE TABLE nbstore_forgotten (
	model_id INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	received BIGINT NOT NULL, 
	forgotten BIGINT NOT NULL, 
	PRIMARY KEY (model_id, id)
)
 WITHOUT ROWID

;
INSERT INTO nbstore_forgotten VALUES(1,'gone',1798871050,1798871050308675);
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
	flags INTEGER NOT NULL, 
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
	subject TEXT NOT NULL, 
	PRIMARY KEY (model_id, number)
);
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
COMMIT;
