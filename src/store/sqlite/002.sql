-- PostgreSQL's tables of the same names have the same columns in the same order. A single host's id is 0.

ALTER TABLE store ADD last_event INTEGER NOT NULL DEFAULT 0;
UPDATE store SET last_event = (SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events');

-- The one that runs it.
ALTER TABLE rooms ADD host INTEGER NOT NULL DEFAULT 0;

-- The one that sends it.
ALTER TABLE deliveries ADD host INTEGER NOT NULL DEFAULT 0;
DROP INDEX deliveries_by_due;
CREATE INDEX deliveries_by_due ON deliveries (host, is_result, due);
