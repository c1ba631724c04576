-- The search index lists records by their values. It is made again from `audit`.

DROP TABLE audit_index;
DELETE FROM audit_indexed;

-- Which of the 1,024 entries of a `block` begin a record that has `value` in `field`. `ids` has a bit for
-- each entry, as 16 numbers in hex with commas between. A zero is left out.
CREATE TABLE audit_postings (
    field TEXT NOT NULL,
    value TEXT NOT NULL,
    block BIGINT NOT NULL,
    ids TEXT NOT NULL,
    PRIMARY KEY (field, value, block)
);
CREATE INDEX audit_postings_by_block ON audit_postings (block);
