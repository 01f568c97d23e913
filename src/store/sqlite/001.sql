-- Times are milliseconds since 1970. A player's id is its 64 bits, so the upper half reads as negative.
-- PostgreSQL's tables of these names have the same columns in the same order. A single host's id is 0.

CREATE TABLE store (
    -- Random. It tells this store's events from another's.
    id TEXT NOT NULL,
    last_event INTEGER NOT NULL
) STRICT;
INSERT INTO store VALUES (lower(hex(randomblob(8))), 0);

CREATE TABLE rooms (
    id INTEGER PRIMARY KEY,
    key TEXT UNIQUE,
    type TEXT NOT NULL,
    version TEXT,
    state TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    ended_at INTEGER,
    -- Set once, with the result, which is shown only when the room has ended.
    reason TEXT,
    -- JSON, as the API gives them.
    seats TEXT NOT NULL,
    result TEXT,
    host INTEGER NOT NULL
) STRICT;
CREATE INDEX rooms_by_state ON rooms (state);
CREATE INDEX rooms_by_end ON rooms (ended_at);

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    type TEXT NOT NULL,
    at INTEGER NOT NULL,
    data TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_type ON events (type);

-- The events that the webhook has yet to take.
CREATE TABLE deliveries (
    event INTEGER PRIMARY KEY,
    failures INTEGER NOT NULL,
    due INTEGER NOT NULL,
    is_result INTEGER NOT NULL,
    -- The one that sends it.
    host INTEGER NOT NULL
) STRICT;
CREATE INDEX deliveries_by_due ON deliveries (host, is_result, due);

CREATE TABLE bars (
    zone INTEGER NOT NULL,
    player INTEGER NOT NULL,
    until INTEGER NOT NULL,
    PRIMARY KEY (zone, player)
) STRICT, WITHOUT ROWID;
CREATE INDEX bars_by_end ON bars (until);

-- Coordinates are hundredths of a unit, and the facing is degrees.
CREATE TABLE positions (
    zone INTEGER NOT NULL,
    player INTEGER NOT NULL,
    scene INTEGER NOT NULL,
    line INTEGER NOT NULL,
    x INTEGER NOT NULL,
    y INTEGER NOT NULL,
    z INTEGER NOT NULL,
    facing REAL NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (zone, player)
) STRICT, WITHOUT ROWID;
