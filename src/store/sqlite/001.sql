-- Times are milliseconds since 1970. A player's id is its 64 bits, so the upper half reads as negative.

CREATE TABLE store (
    -- Random. It tells this store's events from another's.
    id TEXT NOT NULL
) STRICT;
INSERT INTO store VALUES (lower(hex(randomblob(8))));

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
    result TEXT
) STRICT;
CREATE INDEX rooms_by_state ON rooms (state);
CREATE INDEX rooms_by_end ON rooms (ended_at);

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    type TEXT NOT NULL,
    at INTEGER NOT NULL,
    data TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_type ON events (type);

-- The events that the webhook has yet to take.
CREATE TABLE deliveries (
    event INTEGER PRIMARY KEY,
    failures INTEGER NOT NULL DEFAULT 0,
    due INTEGER NOT NULL,
    is_result INTEGER NOT NULL
) STRICT;
CREATE INDEX deliveries_by_due ON deliveries (is_result, due);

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
