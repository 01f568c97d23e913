-- The tables down to `positions` are those of SQLite's, which explains them. A room's key and version are
-- bytes, since `text` cannot hold a NUL.

CREATE TABLE version (number bigint NOT NULL);
INSERT INTO version VALUES (0);

CREATE TABLE store (id text NOT NULL, last_event bigint NOT NULL);
INSERT INTO store VALUES (left(replace(gen_random_uuid()::text, '-', ''), 16), 0);

CREATE TABLE rooms (
    id bigint PRIMARY KEY,
    key bytea UNIQUE,
    type text NOT NULL,
    version bytea,
    state text NOT NULL,
    created_at bigint NOT NULL,
    ended_at bigint,
    reason text,
    seats text NOT NULL,
    result text,
    host bigint NOT NULL
);
CREATE INDEX rooms_by_state ON rooms (state, id);
CREATE INDEX rooms_by_end ON rooms (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX open_rooms ON rooms (id) WHERE ended_at IS NULL;

CREATE TABLE events (id bigint PRIMARY KEY, type text NOT NULL, at bigint NOT NULL, data text NOT NULL);
CREATE INDEX events_by_type ON events (type, id);

CREATE TABLE deliveries (
    event bigint PRIMARY KEY,
    failures bigint NOT NULL,
    due bigint NOT NULL,
    is_result bigint NOT NULL,
    host bigint NOT NULL
);
CREATE INDEX deliveries_by_due ON deliveries (host, is_result, due, event);

CREATE TABLE bars (zone bigint, player bigint, until bigint NOT NULL, PRIMARY KEY (zone, player));
CREATE INDEX bars_by_end ON bars (until);

-- With space left in each page, a new position needs no new index entry.
CREATE TABLE positions (
    zone bigint,
    player bigint,
    scene bigint NOT NULL,
    line bigint NOT NULL,
    x bigint NOT NULL,
    y bigint NOT NULL,
    z bigint NOT NULL,
    facing double precision NOT NULL,
    at bigint NOT NULL,
    PRIMARY KEY (zone, player)
) WITH (fillfactor = 70);

-- It signs the passes of hosts that have no ticket secret.
CREATE TABLE cluster (secret text NOT NULL);
INSERT INTO cluster VALUES (gen_random_uuid()::text || gen_random_uuid()::text);

-- A row is a lease, and deleting it takes the lease. No id is given out twice.
CREATE TABLE hosts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    address text NOT NULL,
    version text NOT NULL,
    shards bigint NOT NULL,
    renewed_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    -- The database's process that it last renewed through.
    session integer NOT NULL DEFAULT pg_backend_pid(),
    draining boolean NOT NULL DEFAULT false,
    -- Microseconds of work a second, on its average shard.
    load bigint NOT NULL DEFAULT 0,
    players bigint NOT NULL DEFAULT 0,
    rooms bigint NOT NULL DEFAULT 0
);

-- Each write begins by counting itself here, which fails without a lease, and later tells whether it was committed.
CREATE TABLE commits (
    host bigint PRIMARY KEY REFERENCES hosts ON DELETE CASCADE,
    count bigint NOT NULL DEFAULT 0
);

-- Hosts that have gone, and may have left open rooms or deliveries.
CREATE TABLE departed (host bigint PRIMARY KEY);

CREATE TABLE zones (zone bigint PRIMARY KEY, host bigint NOT NULL REFERENCES hosts ON DELETE CASCADE);
CREATE INDEX zones_by_host ON zones (host);

-- Those of open rooms, for the hosts of their players' zones.
CREATE TABLE seats (room bigint, zone bigint, player bigint, token text NOT NULL, PRIMARY KEY (room, zone, player));
CREATE INDEX seats_by_player ON seats (zone, player);

CREATE TABLE teams (id bigint PRIMARY KEY, zone bigint NOT NULL, team text NOT NULL);
CREATE INDEX teams_by_zone ON teams (zone);

-- API calls on their way to another host, and their answers. A crash may lose them: their callers time out.
CREATE UNLOGGED TABLE letters (
    id bigint NOT NULL,
    recipient bigint NOT NULL,
    sent_at timestamptz NOT NULL DEFAULT now(),
    body bytea NOT NULL,
    PRIMARY KEY (recipient, id)
);

CREATE TABLE replays (room bigint PRIMARY KEY, ended_at bigint NOT NULL, bytes bigint NOT NULL);
CREATE INDEX replays_by_end ON replays (ended_at, room);
CREATE TABLE replay_parts (
    room bigint REFERENCES replays ON DELETE CASCADE,
    part bigint,
    bytes bytea NOT NULL,
    PRIMARY KEY (room, part)
);
