-- Hosts of schema 1 write meanwhile. They lock `rooms` before `store`, and so does this.

-- SQLite's format 3 explains these.
ALTER TABLE rooms ADD last_record bytea, ADD late_result text, ADD request bytea, ADD presence text,
    ADD secret bytea, ADD plan text, ADD seat_changes bigint NOT NULL DEFAULT 0, ADD listing text;

CREATE TABLE former_seats (room bigint, number bigint, seat text NOT NULL, PRIMARY KEY (room, number));

CREATE TABLE accounts (number bigint PRIMARY KEY, account bytea NOT NULL UNIQUE);

CREATE TABLE event_keys (key bytea PRIMARY KEY, at bigint NOT NULL, room bigint, number bigint);
CREATE INDEX event_keys_by_age ON event_keys (at);

CREATE TABLE sessions (
    zone bigint,
    player bigint,
    host bigint NOT NULL,
    location text NOT NULL,
    PRIMARY KEY (zone, player)
);
CREATE INDEX sessions_by_host ON sessions (host);

CREATE TABLE entries (id bigint PRIMARY KEY, entry text NOT NULL, state text NOT NULL, ended_at bigint);
CREATE INDEX entries_by_end ON entries (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX open_entries ON entries (id) WHERE ended_at IS NULL;

CREATE TABLE entry_players (zone bigint, player bigint, latest bigint NOT NULL, PRIMARY KEY (zone, player));
CREATE INDEX entry_players_by_entry ON entry_players (latest);

CREATE TABLE expired_events (last_id bigint PRIMARY KEY);
INSERT INTO expired_events SELECT coalesce((SELECT min(id) - 1 FROM events), last_event) FROM store;

-- Each of a host's batches counts itself here, which later tells whether it was committed. Unlike its row in
-- `commits`, which only hosts of schema 1 use, a host's row outlasts its lease.
CREATE TABLE batches (host bigint PRIMARY KEY, count bigint NOT NULL DEFAULT 0);

-- A table that is published for logical replication takes no update without a key.
ALTER TABLE store ADD PRIMARY KEY (id);
ALTER TABLE version ADD PRIMARY KEY (number);
ALTER TABLE cluster ADD PRIMARY KEY (secret);

-- The mail between hosts. It has the shape of `letters`, which only hosts of schema 1 use. Their messages are in
-- another format, and with two tables neither kind of host collects a call that it cannot read.
CREATE UNLOGGED TABLE calls (
    id bigint NOT NULL,
    recipient bigint NOT NULL,
    sent_at timestamptz NOT NULL DEFAULT now(),
    body bytea NOT NULL,
    PRIMARY KEY (recipient, id)
);

-- It has one row at most.
CREATE TABLE matchmaker (
    host bigint NOT NULL REFERENCES hosts ON DELETE CASCADE,
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only)
);

-- The replays of rooms that are moving between hosts, in pieces. A piece at -1 is a checkpoint, and one at -2 is the
-- offer of a frozen room. Whoever deletes the offer decides where the room goes on. A crash calls every move off.
CREATE UNLOGGED TABLE shipments (
    move bigint,
    room bigint,
    at bigint,
    sent_at timestamptz NOT NULL DEFAULT now(),
    bytes bytea NOT NULL,
    PRIMARY KEY (move, room, at)
);
-- The move by which a room has come to its host.
ALTER TABLE rooms ADD move bigint;
ALTER TABLE shipments ALTER bytes SET STORAGE EXTERNAL;
