-- The table of 008.sql, which describes it.

DROP TABLE audit_index;
DELETE FROM audit_indexed;
CREATE TABLE audit_postings (
    field TEXT COLLATE "C" NOT NULL,
    value TEXT COLLATE "C" NOT NULL,
    block BIGINT NOT NULL,
    ids TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (field, value, block)
);
CREATE INDEX audit_postings_by_block ON audit_postings (block);
