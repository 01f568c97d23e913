-- The record that the room's replay got only after its result was stored, as an encoded `RoomRecord`.
ALTER TABLE rooms ADD last_record BLOB;
-- In a cluster, the result that the room's host had when another had given the room up as crashed.
ALTER TABLE rooms ADD late_result TEXT;
-- A hash of the request that created the room. An older room has none, and its row says all that was asked.
ALTER TABLE rooms ADD request BLOB;
-- JSON: each seat's presence while the room is open. With none, all are joining, or online once it has started.
ALTER TABLE rooms ADD presence TEXT;
-- What a rebuild needs beside the replay: the secret that newcomers' and spectators' secrets follow from; until the room
-- starts, the request that created it, as JSON; and how many changes of its seats are stored.
ALTER TABLE rooms ADD secret BLOB;
ALTER TABLE rooms ADD plan TEXT;
ALTER TABLE rooms ADD seat_changes INTEGER NOT NULL DEFAULT 0;

-- The players of an open room whose seats have gone to newcomers. They move into its result as it ends.
CREATE TABLE former_seats (
    room INTEGER NOT NULL,
    number INTEGER NOT NULL,
    -- JSON, as the API gives it.
    seat TEXT NOT NULL,
    PRIMARY KEY (room, number)
) STRICT, WITHOUT ROWID;

-- The logins that have no logout yet.
CREATE TABLE sessions (
    zone INTEGER NOT NULL,
    player INTEGER NOT NULL,
    host INTEGER NOT NULL,
    -- JSON, as the player's last event had it.
    location TEXT NOT NULL,
    PRIMARY KEY (zone, player)
) STRICT, WITHOUT ROWID;

-- Its one row has the id of the newest event that has been removed for its age.
CREATE TABLE expired_events (last_id INTEGER NOT NULL) STRICT;
INSERT INTO expired_events SELECT coalesce((SELECT min(id) - 1 FROM events), last_event) FROM store;

CREATE TABLE teams (id INTEGER PRIMARY KEY, zone INTEGER NOT NULL, team TEXT NOT NULL) STRICT;

-- The number of each account that is not its own number.
CREATE TABLE accounts (number INTEGER PRIMARY KEY, account TEXT NOT NULL UNIQUE) STRICT;

-- The keys of the events that rules have emitted. An arena's has its room, and its number there.
CREATE TABLE event_keys (key TEXT PRIMARY KEY, at INTEGER NOT NULL, room INTEGER, number INTEGER) STRICT, WITHOUT ROWID;
CREATE INDEX event_keys_by_age ON event_keys (at);

-- JSON: what the matchmaker knows of a room that it may send more players to.
ALTER TABLE rooms ADD listing TEXT;

CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    -- JSON. The first never changes, and the second not once the entry has ended.
    entry TEXT NOT NULL,
    state TEXT NOT NULL,
    ended_at INTEGER
) STRICT;
CREATE INDEX entries_by_end ON entries (ended_at);

-- Each player's latest entry.
CREATE TABLE entry_players (
    zone INTEGER NOT NULL,
    player INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    PRIMARY KEY (zone, player)
) STRICT, WITHOUT ROWID;
CREATE INDEX entry_players_by_entry ON entry_players (latest);
