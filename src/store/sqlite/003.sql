-- The record that the room's replay got only after its result was stored, as an encoded `RoomRecord`.
ALTER TABLE rooms ADD last_record BLOB;
-- In a cluster, the result that the room's host had when another had given the room up as crashed.
ALTER TABLE rooms ADD late_result TEXT;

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
