// The tickshard client. Generated from sdk/c/src: `UPDATE_HEADER=1 cargo test -p tickshard-c` writes it anew.
//
// - A handle is for one thread at a time. Nothing calls back, and only making a handle blocks.
// - A pointer that you pass is null or valid, and is not kept after the call. A text is UTF-8 and ends in
//   a NUL. An array has as many items as its `_count` or `size` says, and may be null if that is 0.
// - Zero each struct that you fill in, so that its `reserved` is 0.
// - What a function lends, with all that it points to, lasts until the same function is next called on
//   that handle, or the handle is freed. `out` is null or 0 unless the status is `TKS_OK`.
// - A field `x` that has a `has_x` means something only if that is true. Times are in microseconds.
// - Later releases add functions, enum values, kinds of event, and fields at the end of what is lent.
//   Skip a kind that you do not know.

#ifndef TICKSHARD_H
#define TICKSHARD_H

#include <stddef.h>
#include <stdint.h>

// Why something in a scene was refused, lost or closed.
typedef uint32_t TksReason;
enum {
    // One that this client does not know.
    TKS_REASON_UNKNOWN = 0,
    // The bytes are not this protocol, or a message came out of turn.
    TKS_REASON_MALFORMED = 1,
    // The server does not speak the client's protocol version.
    TKS_REASON_UNSUPPORTED_VERSION = 2,
    // A batch, profile, path or message is over its size limit.
    TKS_REASON_TOO_LARGE = 3,
    // Too many messages, bytes or connections.
    TKS_REASON_RATE_LIMITED = 4,
    // No login, no ready, or no sign of life in time.
    TKS_REASON_TIMED_OUT = 5,
    // The client does not read what it is sent.
    TKS_REASON_SLOW_READER = 6,
    // The same player logged in again.
    TKS_REASON_REPLACED = 7,
    // The client logged out.
    TKS_REASON_LOGGED_OUT = 8,
    // The server is stopping.
    TKS_REASON_SHUTDOWN = 9,
    // The server is too busy; try again.
    TKS_REASON_OVERLOADED = 10,
    // The ticket is malformed or not signed with a known key.
    TKS_REASON_BAD_TICKET = 11,
    // The ticket is past its time; get a new one.
    TKS_REASON_TICKET_EXPIRED = 12,
    // No such scene, line or player.
    TKS_REASON_NOT_FOUND = 13,
    // The line, or every line of the scene, is full.
    TKS_REASON_FULL = 14,
    // The name or attribute is signed into the ticket.
    TKS_REASON_SIGNED = 15,
    // A position is not finite or is outside the scene.
    TKS_REASON_OUT_OF_BOUNDS = 16,
    // A move is faster than the scene's top speed.
    TKS_REASON_TOO_FAST = 17,
    // The connection broke.
    TKS_REASON_DISCONNECTED = 18,
    // A transfer is under way, or the player has another entry.
    TKS_REASON_BUSY = 19,
    // The player may not go there, or may not move those others.
    TKS_REASON_NOT_ALLOWED = 20,
    // A condition of entry is not met.
    TKS_REASON_CONDITION = 21,
    // The player does not stand at the portal or NPC.
    TKS_REASON_OUT_OF_REACH = 22,
    // The player moved, or was moved, during the cast. Or an entry was cancelled.
    TKS_REASON_CANCELLED = 23,
    // The backend removed the player.
    TKS_REASON_KICKED = 24,
    // The backend has barred the player for a time.
    TKS_REASON_BARRED = 25,
    // The login that was to be resumed has ended; log in again.
    TKS_REASON_GONE = 26,
    // The scene's rules forbade it.
    TKS_REASON_VETOED = 27,
    // The scene's rules panicked, twice running.
    TKS_REASON_RULES_FAILED = 28,
    // The link that the stream carried has ended, or has moved to another stream.
    TKS_REASON_LINK_ENDED = 29,
    // The player's zone is on another host, to which it has been redirected.
    TKS_REASON_ELSEWHERE = 30,
    // A move goes through a wall or a shut door, or ends too far over or under the floor.
    TKS_REASON_OFF_MAP = 31,
};

// Why a room, or a client's part in it, ended.
typedef uint32_t TksEndReason;
enum {
    // One that this client does not know.
    TKS_END_REASON_UNKNOWN = 0,
    // The room was played to its verdict.
    TKS_END_REASON_FINISHED = 1,
    // Aborted: nobody joined in time.
    TKS_END_REASON_NOBODY_CAME = 2,
    // Aborted: too few of a side were ready in time.
    TKS_END_REASON_SIDE_SHORT = 3,
    // Aborted: every seat went offline or left.
    TKS_END_REASON_ALL_OFFLINE = 4,
    // Aborted: no seat acknowledged a frame for too long.
    TKS_END_REASON_NO_PROGRESS = 5,
    // Aborted: the room reached its longest playing time.
    TKS_END_REASON_TIME_LIMIT = 6,
    // Aborted: the server is stopping.
    TKS_END_REASON_SHUTDOWN = 7,
    // This link only: the seat was joined again.
    TKS_END_REASON_REPLACED = 8,
    // This link only: the frames that it needs are neither in memory nor in the replay.
    TKS_END_REASON_TOO_FAR_BEHIND = 9,
    // This link only: it carried something that is not this protocol.
    TKS_END_REASON_MALFORMED = 10,
    // The server knows no such seat, or the token is wrong. Clients report it; it is never sent.
    TKS_END_REASON_BAD_TOKEN = 11,
    // This link only: the server does not speak the client's version, or the room uses something
    // that the client's revision lacks.
    TKS_END_REASON_UNSUPPORTED_VERSION = 12,
    // The server does not answer. Clients report it; it is never sent.
    TKS_END_REASON_TIMED_OUT = 13,
    // This link only: the backend removed, replaced or barred the player.
    TKS_END_REASON_KICKED = 14,
    // Aborted: the backend stopped the room.
    TKS_END_REASON_CANCELLED = 15,
    // This link only: the room is for another version of the game.
    TKS_END_REASON_WRONG_GAME_VERSION = 16,
    // This link only: the seat has left for good.
    TKS_END_REASON_LEFT = 17,
    // This link only: the seat went offline, in a room that takes nobody back.
    TKS_END_REASON_NO_REJOIN = 18,
    // A replay is cut short or damaged. Clients report it; it is never sent.
    TKS_END_REASON_DAMAGED = 19,
    // Aborted: an arena's rules panicked.
    TKS_END_REASON_RULES_FAILED = 20,
    // This client is for the other kind of room. Clients report it; it is never sent.
    TKS_END_REASON_WRONG_KIND_OF_ROOM = 21,
    // Aborted: the server died. Only results and replays have it.
    TKS_END_REASON_CRASHED = 22,
    // Aborted: when its first seat joined, the server had no time left for it.
    TKS_END_REASON_OVERLOADED = 23,
};

// Whether a seat plays.
typedef uint32_t TksPresence;
enum {
    // One that this client does not know.
    TKS_PRESENCE_UNKNOWN = 0,
    // It plays. Every seat does until a frame says otherwise.
    TKS_PRESENCE_ONLINE = 1,
    // It was not ready at the start, or has run no frame for too long. The room does not wait for it.
    TKS_PRESENCE_OFFLINE = 2,
    // It is too far behind to play, and is waited for.
    TKS_PRESENCE_AWAY = 3,
    // It has left for good.
    TKS_PRESENCE_LEFT = 4,
    // In an arena: nothing has been heard from it for a moment. It stays in the game, and is waited for.
    TKS_PRESENCE_DROPPED = 5,
    // It is new to a running room, and has yet to get ready and catch up. No verdict waits for it.
    TKS_PRESENCE_JOINING = 6,
};

// How far the reports of a room's end agree.
typedef uint32_t TksAgreement;
enum {
    // One that this client does not know.
    TKS_AGREEMENT_UNKNOWN = 0,
    // No report has a majority on every side.
    TKS_AGREEMENT_DISPUTED = 1,
    // More than half of each side's reports match.
    TKS_AGREEMENT_MAJORITY = 2,
    // All reports match.
    TKS_AGREEMENT_AGREED = 3,
    // An arena's rules, or a lockstep room's referee, gave the result.
    TKS_AGREEMENT_RULED = 4,
    // A side that was still playing has not confirmed the others' reports. There is no result.
    TKS_AGREEMENT_UNCONFIRMED = 5,
};

// What came of a claim in an arena.
typedef uint32_t TksClaimOutcome;
enum {
    // One that this client does not know.
    TKS_CLAIM_OUTCOME_UNKNOWN = 0,
    // Another was made first.
    TKS_CLAIM_OUTCOME_LOST = 1,
    // It was made first.
    TKS_CLAIM_OUTCOME_WON = 2,
    // It came after the window had closed, or its object had gone.
    TKS_CLAIM_OUTCOME_LATE = 3,
    // Its object was too far off, or behind a wall.
    TKS_CLAIM_OUTCOME_OUT_OF_REACH = 4,
};

// How far a search for a seat is.
typedef uint32_t TksEntryState;
enum {
    TKS_ENTRY_STATE_UNKNOWN = 0,
    TKS_ENTRY_STATE_WAITING = 1,
    // A match is found, and all its players have to accept it.
    TKS_ENTRY_STATE_ACCEPTING = 2,
    // An entry ends once, in one of these three.
    TKS_ENTRY_STATE_MATCHED = 3,
    TKS_ENTRY_STATE_CANCELLED = 4,
    TKS_ENTRY_STATE_EXPIRED = 5,
};


// Rises with each release that adds to the ABI.
#define TKS_ABI_VERSION 2

// An NPC's id is this plus its 32-bit number in the scene, so that it cannot be taken for a player's.
#define TKS_NPC_ID_BASE 5643084000374292480

// How a call went. From `TKS_INVALID` on it had no effect, and `tks_last_error` says why.
typedef uint32_t TksStatus;
enum {
    // It was done.
    TKS_OK = 0,
    // There is nothing to give now. It is no error.
    TKS_NOTHING = 1,
    // An argument is null, not UTF-8, out of range, or not the token, address or file that it should be.
    TKS_INVALID = 2,
    // The data is over the protocol's limit.
    TKS_TOO_LARGE = 3,
    // Too much is waiting for the network. Try again later.
    TKS_BACKLOG = 4,
    // The call has no meaning in the present state, as while a stream is being resumed.
    TKS_OUT_OF_TURN = 5,
    // A name, a connection or a file could not be had.
    TKS_IO = 6,
    // The library met a bug of its own. The handle can only be freed.
    TKS_INTERNAL = 7,
};

// The type of a named field's value.
typedef uint32_t TksFieldKind;
enum {
    // There is no value that this library can read.
    TKS_FIELD_KIND_NONE = 0,
    // True or false.
    TKS_FIELD_KIND_FLAG = 1,
    // An integer of 32 or 64 bits.
    TKS_FIELD_KIND_INTEGER = 2,
    // A float.
    TKS_FIELD_KIND_NUMBER = 3,
    // A full rotation.
    TKS_FIELD_KIND_ROTATION = 4,
    // A text.
    TKS_FIELD_KIND_TEXT = 5,
    // Game-defined data.
    TKS_FIELD_KIND_BYTES = 6,
    // Items in an order.
    TKS_FIELD_KIND_LIST = 7,
    // Items that each have a key.
    TKS_FIELD_KIND_MAP = 8,
};

// Why an input is in no frame.
typedef uint32_t TksSkip;
enum {
    // For a reason that this client does not know.
    TKS_SKIP_UNKNOWN = 0,
    // A newer replaceable input of its kind and actor was queued with it.
    TKS_SKIP_SUPERSEDED = 1,
    // Its data is over 512 bytes.
    TKS_SKIP_TOO_LARGE = 2,
    // It was for an actor that its sender does not host.
    TKS_SKIP_FOREIGN_ACTOR = 3,
    // Its seat had not said ready.
    TKS_SKIP_NOT_READY = 4,
    // It was for its sender's own character, while that was in other hands.
    TKS_SKIP_AWAY = 5,
    // Its kind is not among those that the room's type allows.
    TKS_SKIP_KIND_NOT_ALLOWED = 6,
    // The room or the link ended first.
    TKS_SKIP_ENDED = 255,
};

// How a scene decides who sees whom.
typedef uint32_t TksInterestKind;
enum {
    // Everyone sees everyone.
    TKS_INTEREST_KIND_WHOLE = 1,
    // In range of square cells.
    TKS_INTEREST_KIND_GRID = 2,
    // In range within a distance over the ground.
    TKS_INTEREST_KIND_RADIUS = 3,
};

// Which field of a profile's attribute has its value.
typedef uint32_t TksAttributeKind;
enum {
    // `integer`.
    TKS_ATTRIBUTE_KIND_INTEGER = 1,
    // `number`.
    TKS_ATTRIBUTE_KIND_NUMBER = 2,
    // `text`.
    TKS_ATTRIBUTE_KIND_TEXT = 3,
    // `flag`.
    TKS_ATTRIBUTE_KIND_FLAG = 4,
};

// Who gets a message.
typedef uint32_t TksAudience;
enum {
    // Those whom the sender sees.
    TKS_AUDIENCE_VIEW = 1,
    // Everyone else in the sender's line.
    TKS_AUDIENCE_SCENE = 2,
    // One player in the sender's line.
    TKS_AUDIENCE_PLAYER = 3,
    // An NPC of the sender's line. Only the scene's rules get the message.
    TKS_AUDIENCE_NPC = 4,
};

// Where a client can ask to go.
typedef uint32_t TksDestinationKind;
enum {
    // Through the portal or NPC `id`, at which the player stands, or to that minimap point.
    TKS_DESTINATION_KIND_PORTAL = 1,
    // To the scene `id`: a main scene's `line`, or any if that is 0; or the own guild's copy of a guild scene.
    TKS_DESTINATION_KIND_SCENE = 2,
    // To the copy of the guild scene `id` that belongs to `guild`, whose guest the player is.
    TKS_DESTINATION_KIND_GUILD = 3,
    // To the last main scene, position and facing.
    TKS_DESTINATION_KIND_BACK = 4,
};

// What a player can search for.
typedef uint32_t TksSearchKind;
enum {
    // A match in the queue `name`.
    TKS_SEARCH_KIND_QUEUE = 1,
    // A seat in a public room of the type `name`. A room is opened only if none has space.
    TKS_SEARCH_KIND_DROP_IN = 2,
    // A new room of the type `name`, which is listed.
    TKS_SEARCH_KIND_CREATE_PUBLIC = 3,
    // A new room of the type `name`, which others join by the `code` of the entry.
    TKS_SEARCH_KIND_CREATE_PRIVATE = 4,
    // A seat in the listed room `room`.
    TKS_SEARCH_KIND_ROOM = 5,
    // A seat in the private room that has `code`.
    TKS_SEARCH_KIND_CODE = 6,
};

// A seat in an arena: the server runs the game, and this client sends commands and shows its state.
typedef struct TksArena TksArena;

// A lockstep room, as a player, a spectator or a replay has it.
typedef struct TksLockstep TksLockstep;

// A player's stream. It resumes after a drop, and follows redirects, as long as it is polled.
typedef struct TksScene TksScene;

// 0 or 1. As an argument, any number but 0 is true.
typedef uint8_t TksBool;

// How to reach a server. All zero, or a null pointer, is TLS for streams unless the server is on
// loopback, and UDP for rooms.
typedef struct {
    // Streams use TLS also on loopback. As by default, they trust the web's public roots.
    TksBool tls;
    // Streams are WebSockets.
    TksBool websocket;
    // A room goes over a stream at once, and not only when UDP gets no answer.
    TksBool without_udp;
    // Null, or certificates in PEM. Streams then use TLS, and trust these.
    const char *trusted_pem;
    // Streams never use TLS. It is for a private network whose server has `tls.elsewhere = true`.
    TksBool without_tls;
    uint32_t reserved;
} TksOptions;

// Who has a seat.
typedef struct {
    // The player's id within its zone.
    uint64_t player;
    // The player's zone.
    uint32_t zone;
    // Seats of one side play together.
    uint32_t side;
    uint64_t reserved;
} TksSeat;

// An arena, and who plays in it.
typedef struct {
    // The room's id.
    uint64_t room;
    // The name of the rules that it runs.
    const char *rules;
    // Their version.
    const char *rules_version;
    // Ticks a second.
    uint32_t tick_hz;
    // Who plays, by seat.
    const TksSeat *seats;
    size_t seats_count;
} TksArenaRoster;

// How far a seat is while the room waits.
typedef struct {
    // It has joined.
    TksBool present;
    // It has sent its loadout.
    TksBool ready;
    // How much it has loaded: 100 once it is ready.
    uint8_t percent;
    uint64_t reserved;
} TksSeatLoading;

// While the room waits: how far each seat is, whenever that changes.
typedef struct {
    // By seat.
    const TksSeatLoading *seats;
    size_t seats_count;
} TksLobby;

// Game-defined data.
typedef struct {
    // Never null.
    const uint8_t *data;
    size_t size;
} TksBytes;

// A game-defined event from the rules.
typedef struct {
    // The room's time of it.
    uint64_t time_us;
    // As the game defines it.
    uint32_t kind;
    // As the rules gave it.
    TksBytes data;
} TksGameEvent;

// A seat went, came back, or has a newcomer who is joining. Every seat is online until one of these says otherwise.
typedef struct {
    // Whose.
    uint16_t seat;
    // What it is now.
    TksPresence presence;
} TksPresenceChange;

// How a command's claim fared.
typedef struct {
    // The id that sending the command gave.
    uint64_t command;
    // The entity that it claimed.
    uint32_t object;
    // What came of it.
    TksClaimOutcome outcome;
    TksBool has_contest;
    // If it was in a contest, the room's time when that was decided.
    uint64_t contest_us;
} TksClaimAnswer;

// A run of commands that had no effect.
typedef struct {
    // The id of the first.
    uint64_t first;
    // How many.
    uint64_t count;
} TksDroppedCommands;

// A point. The ground is x and z.
typedef struct {
    float x;
    float y;
    float z;
} TksPosition;

// Where the own entity really is.
typedef struct {
    // The client is to move it on from here.
    TksPosition position;
} TksArenaCorrection;

// The events that were not kept.
typedef struct {
    // How many.
    uint64_t count;
} TksMissedEvents;

// How an arena's match ended.
typedef struct {
    // As the rules gave it.
    TksBytes result;
    // False if the server's store is failing, and the backend may never hear of it.
    TksBool stored;
} TksArenaResult;

// The end of a room, or of this client's part in it.
typedef struct {
    // Why.
    TksEndReason reason;
    // The same in words, for a log.
    const char *detail;
} TksRoomEnd;

// A rotation, as a unit quaternion.
typedef struct {
    float x;
    float y;
    float z;
    float w;
} TksRotation;

// The value of a named field, or an item within one. What belongs to other kinds is 0 or empty.
typedef struct TksFieldValue {
    // Which of the members after `key` has the value.
    TksFieldKind kind;
    // Its key, if it is an item of a map.
    const char *key;
    TksBool flag;
    int64_t integer;
    double number;
    TksRotation rotation;
    const char *text;
    TksBytes bytes;
    // The items of a list, or those of a map in the order of their keys.
    const struct TksFieldValue *items;
    size_t items_count;
    uint64_t reserved;
} TksFieldValue;

// A named field's new value. If the field changed again before the event was taken, it is the newest.
typedef struct {
    TksBool has_entity;
    // The id of the entity that has the field. A field of the room has none.
    uint32_t entity;
    // The field's name.
    const char *field;
    // What the field is now.
    const TksFieldValue *value;
} TksFieldChange;

// A player who has got a seat after the arena was created.
typedef struct {
    // The seat after the last so far, or one that another player had.
    uint16_t seat;
    // It goes on with the entities of the seat's last player.
    TksBool takes_over;
    // Who it is.
    TksSeat player;
} TksArenaNewcomer;

// One straight wall. Turn the way from its start to its end by a right angle, from x toward z, and it
// points to the floor.
typedef struct {
    // At the height of the floor.
    TksPosition start;
    // At the height of the floor.
    TksPosition end;
    TksBool has_door;
    // It is one side of the door that has this index, and counts only while that is shut.
    uint32_t door;
} TksWall;

// A door of a map.
typedef struct {
    // As the map has it.
    const char *name;
    // Nobody walks or shoots through it.
    TksBool is_shut;
} TksDoor;

// The walls of the map that a player is on.
typedef struct {
    // The lines that the middle of a player cannot cross.
    const TksWall *lines;
    size_t lines_count;
    // The walls themselves, which stop shots. They are the lines, unless players keep a radius from them.
    const TksWall *faces;
    size_t faces_count;
    // By their indexes.
    const TksDoor *doors;
    size_t doors_count;
} TksMapWalls;

// Something that happened in an arena, in order. What happened while the seat had no client comes too.
typedef uint32_t TksArenaEventKind;
enum {
    // The first event.
    TKS_ARENA_EVENT_JOINED = 1,
    // While the room waits: a seat has joined, loaded more, or got ready.
    TKS_ARENA_EVENT_LOBBY = 2,
    // This client has the present state: every entity in its view with its fields, and the room's fields.
    TKS_ARENA_EVENT_ARRIVED = 3,
    // The rules have something to tell.
    TKS_ARENA_EVENT_GAME = 4,
    // A seat dropped, went offline, left or came back.
    TKS_ARENA_EVENT_PRESENCE = 5,
    // A command's claim was decided.
    TKS_ARENA_EVENT_CLAIM = 6,
    // Commands came faster than the room's ticks, as after a gap in the network, and had no effect.
    TKS_ARENA_EVENT_COMMANDS_DROPPED = 7,
    // The client was given its own entity to move, was refused a move, or was moved by the rules.
    TKS_ARENA_EVENT_CORRECTED = 8,
    // So many events happened while the seat had no client that some were not kept.
    TKS_ARENA_EVENT_MISSED = 9,
    // The rules have ended the match.
    TKS_ARENA_EVENT_FINISHED = 10,
    // The last event.
    TKS_ARENA_EVENT_ENDED = 11,
    // A named field has a new value. An entity that comes into view brings one for each field that is set.
    TKS_ARENA_EVENT_CHANGED = 12,
    // A newcomer has got a seat.
    TKS_ARENA_EVENT_SEATED = 13,
    // The walls of the map are there, or a door in them has been shut or opened. It comes only if they are wanted.
    TKS_ARENA_EVENT_WALLS_CHANGED = 14,
};

typedef struct {
    TksArenaEventKind kind;
    union {
        TksArenaRoster joined;
        TksLobby lobby;
        TksGameEvent game;
        TksPresenceChange presence;
        TksClaimAnswer claim;
        TksDroppedCommands commands_dropped;
        TksArenaCorrection corrected;
        TksMissedEvents missed;
        TksArenaResult finished;
        TksRoomEnd ended;
        TksFieldChange changed;
        TksArenaNewcomer seated;
        TksMapWalls walls_changed;
    };
} TksArenaEvent;

// How the link to a room is doing.
typedef struct {
    // Since the room was last heard. One that is in reach is heard at least once a second.
    uint64_t silence_us;
    // Smoothed, and with the wait for the room's next tick.
    uint64_t round_trip_us;
    // The link goes over a stream, and not over UDP.
    TksBool on_stream;
    uint64_t reserved;
} TksLinkSignal;

// How a client is doing in an arena.
typedef struct {
    // This client's seat. A spectator's is none of the room's.
    uint16_t seat;
    // This client only watches.
    TksBool is_spectator;
    // The id of the entity that its seat controls, or that the followed seat does, or 0.
    uint32_t own;
    // The room's time at the last advance, by a clock that is kept in step with it.
    uint64_t room_time_us;
    // The id of the first command that the newest snapshot does not reflect.
    uint64_t next_unsettled;
    // How the link is doing.
    TksLinkSignal signal;
} TksArenaState;

// What a player does in one tick.
typedef struct {
    // Up to 512 bytes, as the rules read them.
    const void *data;
    size_t size;
    // The entity that a shot in it hit on this client's screen, or 0.
    uint32_t target;
    // It moves the own entity to `position` and `facing`, where the rules leave that to the client.
    TksBool moves;
    TksPosition position;
    float facing;
    uint64_t reserved;
} TksCommand;

// Something in an arena, as far as this client may know it.
typedef struct {
    // Counted from 1, and never used again.
    uint32_t id;
    // As the game defines it.
    uint32_t kind;
    TksBool has_owner;
    TksBool has_side;
    // The seat that owns it.
    uint16_t owner;
    // The side that it is on.
    uint32_t side;
    // Where it is.
    TksPosition position;
    // In degrees.
    float facing;
    // The numbered fields. One that is private to others is 0. `tks_arena_field` reads a named one.
    int32_t fields[16];
    // The room's time at which it is known to have been so.
    uint64_t time_us;
    uint64_t reserved;
} TksArenaEntity;

// The fields that the rules have declared for a kind of entity.
typedef struct {
    // In the order of their declaration.
    const char *const *names;
    size_t names_count;
} TksFieldNames;

// The entities in view, moving smoothly a little in the past.
typedef struct {
    // Oldest first.
    const TksArenaEntity *entities;
    size_t entities_count;
} TksArenaView;

// A command that the newest snapshot does not reflect.
typedef struct {
    // As it was sent.
    TksBytes data;
    // It moves the own entity to `position` and `facing` before its step.
    TksBool moves;
    TksPosition position;
    float facing;
    uint64_t reserved;
} TksPendingCommand;

// Copy `own`, and run the rules' movement step on it for each command. That gives the own entity as it
// will be once the room has them, and whatever the room decides otherwise corrects it.
typedef struct {
    // The entity that this seat controls, as the room last gave it.
    TksArenaEntity own;
    // Oldest first.
    const TksPendingCommand *commands;
    size_t commands_count;
} TksPrediction;

// A lockstep room, and who plays in it.
typedef struct {
    // The room's id.
    uint64_t room;
    // Empty if the room takes any. A replay cannot turn another version away, so check it.
    const char *game_version;
    // Frames a second.
    uint32_t frame_hz;
    // A monster's group is its id modulo this.
    uint32_t monster_groups;
    // Who plays, by seat.
    const TksSeat *seats;
    size_t seats_count;
} TksLockstepRoster;

// What a seat said ready with.
typedef struct {
    // Whose.
    uint16_t seat;
    // As its sender gave it.
    TksBytes payload;
    uint64_t reserved;
} TksLoadout;

// An input that is in no frame.
typedef struct {
    // The id that sending it gave.
    uint64_t input;
    // Why.
    TksSkip why;
} TksSkippedInput;

// A player who has got a seat after the lockstep room was created.
typedef struct {
    // The seat after the last so far, or one that another player had.
    uint16_t seat;
    // It goes on with the character of the seat's last player. Before frame 1 there is no character.
    TksBool takes_over;
    // Who it is.
    TksSeat player;
    // The seat's data as JSON, or empty if it has none.
    const char *data;
} TksNewcomer;

// Whether a lockstep room is paused, and who wants it to be.
typedef struct {
    // No frame comes until another of these says otherwise.
    TksBool paused;
    // The backend has asked for this pause, so votes cannot end it.
    TksBool by_backend;
    // What is left of the room's budget for pauses.
    uint64_t left_us;
    // The seats that vote for a pause.
    const uint16_t *voters;
    size_t voters_count;
} TksPauseState;

// Something that happened in a lockstep room, in order.
typedef uint32_t TksLockstepEventKind;
enum {
    // The first event. No frame comes before it has been taken, and the room's data can be read from then on.
    TKS_LOCKSTEP_EVENT_JOINED = 1,
    // While the room waits: a seat has joined, loaded more, or got ready.
    TKS_LOCKSTEP_EVENT_LOBBY = 2,
    // While the room waits: a seat is ready. Only those who are ready get it.
    TKS_LOCKSTEP_EVENT_LOADOUT = 3,
    // One of this client's inputs will be in no frame that it gets.
    TKS_LOCKSTEP_EVENT_INPUT_SKIPPED = 4,
    // The last event. It comes once every frame has been taken.
    TKS_LOCKSTEP_EVENT_ENDED = 5,
    // While the room waits: a newcomer has got a seat. A later one is an event in a frame.
    TKS_LOCKSTEP_EVENT_SEATED = 6,
    // The room was paused or resumed, or the votes have changed. It comes once the frames before it have been taken.
    TKS_LOCKSTEP_EVENT_PAUSE = 7,
};

typedef struct {
    TksLockstepEventKind kind;
    union {
        TksLockstepRoster joined;
        TksLobby lobby;
        TksLoadout loadout;
        TksSkippedInput input_skipped;
        TksRoomEnd ended;
        TksNewcomer seated;
        TksPauseState pause;
    };
} TksLockstepEvent;

// What the backend created a lockstep room with. Each text is JSON, or empty if none was given.
typedef struct {
    // The room's data.
    const char *data;
    // By seat. A newcomer's comes with its event.
    const char *const *seat_data;
    size_t seat_data_count;
} TksLockstepSetup;

// What a match starts from.
typedef struct {
    // Of the seats that were ready, in their order.
    const TksLoadout *loadouts;
    size_t loadouts_count;
} TksMatchStart;

// Who moves a seat's character.
typedef struct {
    // Whose character.
    uint16_t seat;
    TksBool has_host;
    // Another seat with its AI, the seat itself again, or nobody.
    uint16_t host;
} TksCharacterHost;

// Who moves a group of monsters.
typedef struct {
    // Which group.
    uint32_t group;
    TksBool has_host;
    // A seat, or nobody.
    uint16_t host;
} TksMonsterHost;

// What the room made of the seats' reports of the end.
typedef struct {
    // How far they agree.
    TksAgreement agreement;
    // False if the server's store is failing, and the backend may never hear of it.
    TksBool stored;
    // The report that stands; empty when disputed or unconfirmed.
    TksBytes result;
    // The seats that reported something else.
    const uint16_t *dissenters;
    size_t dissenters_count;
} TksVerdict;

// The server's own part of a frame. No client can forge one.
typedef uint32_t TksFrameEventKind;
enum {
    // Opens frame 1.
    TKS_FRAME_EVENT_START = 1,
    // A newcomer, or a seat that was not ready at the start, has become ready.
    TKS_FRAME_EVENT_LOADOUT = 2,
    // A seat went away or offline, left, or came back. A newcomer is joining until it is ready and has caught up.
    TKS_FRAME_EVENT_PRESENCE = 3,
    // A seat's character has another host from this frame on.
    TKS_FRAME_EVENT_CHARACTER_HOST = 4,
    // A group of monsters has another host from this frame on. Frame 1 names the first hosts.
    TKS_FRAME_EVENT_MONSTER_HOST = 5,
    // Closes the last frame.
    TKS_FRAME_EVENT_VERDICT = 6,
    // A newcomer has got a seat.
    TKS_FRAME_EVENT_SEATED = 7,
};

typedef struct {
    TksFrameEventKind kind;
    union {
        TksMatchStart start;
        TksLoadout loadout;
        TksPresenceChange presence;
        TksCharacterHost character_host;
        TksMonsterHost monster_host;
        TksVerdict verdict;
        TksNewcomer seated;
    };
} TksFrameEvent;

// Who acts on an input.
typedef struct {
    // The seat whose character it is, or the game's number for the monster.
    uint32_t id;
    // No player owns it.
    TksBool is_monster;
} TksActor;

// An input in a frame.
typedef struct {
    // Who acts.
    TksActor actor;
    // The actor's own seat, or its host.
    uint16_t sender;
    // As the game defines it.
    uint32_t kind;
    // As its sender gave it.
    TksBytes data;
    uint64_t reserved;
} TksFrameInput;

// One step of the game, the same for every seat.
typedef struct {
    // Counted from 1.
    uint32_t index;
    // Fresh for each frame.
    uint32_t seed;
    // The game time that it adds, in whole microseconds.
    uint64_t step_us;
    // The sum of all steps so far, this one included.
    uint64_t time_us;
    // The room compares the clients' checksums after it.
    TksBool checked;
    // What the server itself says, to be applied before the inputs.
    const TksFrameEvent *const *events;
    size_t events_count;
    // In the order in which every client must apply them.
    const TksFrameInput *inputs;
    size_t inputs_count;
} TksFrame;

// How a client is doing in a lockstep room.
typedef struct {
    TksBool has_seat;
    // A spectator or a replay has none.
    uint16_t seat;
    // The frames that are known to exist and have not been taken. It suits a progress bar.
    uint32_t frames_behind;
    // How many of this client's inputs have been in a frame that it took, or were skipped.
    uint64_t settled_inputs;
    TksBool has_signal;
    // For as long as there is a link.
    TksLinkSignal signal;
    TksBool has_damaged_at;
    // Once a replay has turned out not to be whole, the byte before which it is sound.
    uint64_t damaged_at;
} TksLockstepState;

// A game-defined value in a profile. The library gives 0 or an empty text in the fields of other kinds.
typedef struct {
    // Its name.
    const char *key;
    // A `TksAttributeKind`.
    uint32_t kind;
    // The value of a flag.
    TksBool flag;
    // The value of an integer.
    int64_t integer;
    // The value of a number.
    double number;
    // The value of a text.
    const char *text;
    uint64_t reserved;
} TksProfileAttribute;

// What others need to draw a player. It encodes to at most 1 KiB.
typedef struct {
    // The display name.
    const char *name;
    // Level, title, model and the like. The library gives them in the order of their keys.
    const TksProfileAttribute *attributes;
    size_t attributes_count;
    // The player's stream is lost, and it may yet resume. The server sets this.
    TksBool dropped;
    // The player has a seat in a room. The server sets this.
    TksBool in_battle;
    uint64_t reserved;
} TksProfile;

// Who logs in, and where to. Set one of `ticket`, `resume_token` and `development`.
typedef struct {
    // A ticket from the studio's backend.
    const char *ticket;
    // The token of another process's login, while the server still waits for that.
    const char *resume_token;
    // As `zone` and `player` with no proof, which only a server in development mode takes.
    TksBool development;
    uint32_t zone;
    uint64_t player;
    // 0 for where the player last was.
    uint32_t scene;
    // Counted from 1, or 0 for the fullest with room.
    uint32_t line;
    // Optional. What the ticket signs is laid over it.
    const TksProfile *profile;
    uint32_t reserved;
    // The player enters no scene, as in a game's menus. It is placed in scene 0 and sees nobody, but can
    // look for a match and be in a team.
    TksBool no_scene;
} TksLogin;

// How far a player sees. What does not apply is 0.
typedef struct {
    // The method.
    TksInterestKind kind;
    // Of a grid.
    float cell_size;
    // A grid's cells in range to each side: 2 for 5 by 5.
    uint32_t reach;
    // The distance.
    float radius;
    // The most players in a view.
    uint32_t view_cap;
    uint64_t reserved;
} TksInterest;

// Where the player now is.
typedef struct {
    // The player's id within its zone.
    uint64_t player;
    // The player's zone.
    uint32_t zone;
    // The row of the scene table, or 0 after a login with no scene.
    uint32_t scene;
    // The scene whose map it is on: itself, or for a phase the one that it was entered from.
    uint32_t map;
    // 0 outside main scenes.
    uint32_t line;
    // The running copy of the scene.
    uint64_t instance;
    // The map differs from the one that is loaded: load it, then say ready within 60 s.
    // Otherwise the library has said so already.
    TksBool load;
    TksBool has_resumed;
    // After a resume: why the earlier stream was lost.
    TksReason resumed;
    // Where it stands.
    TksPosition position;
    // In degrees.
    float facing;
    // Who sees whom there.
    TksInterest interest;
} TksPlacement;

// Where the player now is, in the same instance.
typedef struct {
    // Where it stands.
    TksPosition position;
    // In degrees.
    float facing;
} TksJump;

// The wait before a transfer.
typedef struct {
    // How long the player has to stand still.
    uint64_t duration_us;
} TksCast;

// Why something was refused, lost or closed.
typedef struct {
    // Why.
    TksReason reason;
    // The same in words, for a log.
    const char *detail;
} TksRefusal;

// A seat that waits for the player.
typedef struct {
    // The room's id.
    uint64_t room;
    // What joins it.
    const char *token;
} TksSeatNotice;

// Where the player is being moved to.
typedef struct {
    // The other server's host and port.
    const char *address;
} TksRedirect;

// Someone in view.
typedef struct {
    // A player's id. An NPC's is its number in the scene plus 0x4E50430000000000, so no two in view share one.
    uint64_t id;
    // It is a character of the scene's rules.
    TksBool is_npc;
} TksWho;

// Where a player is and what it is doing. Others get it to a hundredth of a unit and a tenth of a degree.
typedef struct {
    // Where it is now.
    TksPosition position;
    // In degrees.
    float facing;
    // It has come to rest.
    TksBool stopped;
    // Along the path, in units a second.
    float speed;
    // The points that it still has to walk, the target last: at most 32.
    const TksPosition *path;
    size_t path_count;
    uint64_t reserved;
} TksSceneMotion;

// Someone who came into view.
typedef struct {
    // Who.
    TksWho who;
    // How to draw it.
    TksProfile profile;
    // Where it is, and where it is going.
    TksSceneMotion motion;
    // It has just joined the scene, and did not walk into view.
    TksBool entered;
    // The scene's tick, at 30 Hz.
    uint64_t tick;
} TksAppearance;

// A move or a stop of someone in view.
typedef struct {
    // Who.
    TksWho who;
    // Where it is, and where it is going.
    TksSceneMotion motion;
    // The scene's tick, at 30 Hz.
    uint64_t tick;
} TksMove;

// Someone who is no longer in view.
typedef struct {
    // Who.
    TksWho who;
    // It quit the scene, and did not walk out of view.
    TksBool exited;
} TksDeparture;

// The new profile of someone in view.
typedef struct {
    // Whose.
    TksWho who;
    // The whole of it.
    TksProfile profile;
} TksProfileChange;

// Chat, an emote, a skill's effect.
typedef struct {
    TksBool has_sender;
    // The player, as the server stamped it. The backend's and the rules' messages have none.
    uint64_t sender;
    // As the game defines it.
    uint32_t kind;
    // As its sender gave it.
    TksBytes data;
} TksSceneMessage;

// Where the player really is.
typedef struct {
    // Why its report was refused.
    TksReason reason;
    // Its last good position.
    TksPosition position;
    // In degrees.
    float facing;
} TksCorrection;

// A message that this client sent.
typedef struct {
    TksBool has_to;
    // The player or NPC that it was for. A message to the view or the line has none.
    TksWho to;
    // It was for the whole line.
    TksBool to_scene;
    // As the game defines it.
    uint32_t kind;
    // As the game gave it.
    TksBytes data;
} TksSentMessage;

// Players who transfer together. With no members, it says that the player is in no team.
typedef struct {
    // The team's id.
    uint64_t id;
    // The member who can ask for a transfer of the whole team.
    uint64_t leader;
    // The leader and this player are among them, as are members who are not logged in.
    const uint64_t *members;
    size_t members_count;
    // The code by which others join. It is empty unless players have made the team.
    const char *code;
} TksTeam;

// A request that has been carried out.
typedef struct {
    // The number that the call gave.
    uint32_t request;
} TksGrantedRequest;

// A request that has not been carried out.
typedef struct {
    // The number that the call gave.
    uint32_t request;
    // Why.
    TksReason reason;
    // The same in words, for a log.
    const char *detail;
} TksRefusedRequest;

// One of the values that players of a match have in common, such as a mode or a region.
typedef struct {
    // As the config has it in its list of what must be equal.
    const char *name;
    // Any text.
    const char *value;
    uint64_t reserved;
} TksMatchValue;

// A public room.
typedef struct {
    // The room's id.
    uint64_t room;
    // What it was opened with, in the order of the names.
    const TksMatchValue *values;
    size_t values_count;
    // How many of its seats are taken.
    uint32_t players;
    // How many seats it can have.
    uint32_t seats;
    // The room takes nobody now.
    TksBool locked;
    // The JSON that the room's rules have published, or empty.
    const char *published;
    uint64_t reserved;
} TksListedRoom;

// A page of the public rooms.
typedef struct {
    // The number that the call gave.
    uint32_t request;
    // The oldest comes first.
    const TksListedRoom *rooms;
    size_t rooms_count;
    TksBool has_next;
    // Ask for the rooms after this to get the next page. The last page has none.
    uint64_t next;
} TksRoomPage;

// A search for a seat, by this player, its team's leader or the backend.
typedef struct {
    // The entry's id.
    uint64_t id;
    // How far it is.
    TksEntryState state;
    // The name of its queue, or empty if it is in none.
    const char *queue;
    // How long it has waited.
    uint64_t waited_us;
    // How many players wait in the queue. It is 0 until that is known, and once the entry has ended.
    uint32_t players_waiting;
    TksBool has_typical_wait;
    // How long the queue's latest matches took.
    uint64_t typical_wait_us;
    TksBool has_accept_within;
    // While the entry is accepting, this is the time that was left when the server said so.
    uint64_t accept_within_us;
    TksBool has_room;
    // The room of an entry that is matched. Its seat comes as `SEATED`, before this or after it.
    uint64_t room;
    // The code of that room if it is private, or else empty.
    const char *code;
    TksBool has_reason;
    // Why the entry was cancelled or has expired, or why its last match came to nothing.
    TksReason reason;
    // The same in words, or empty.
    const char *detail;
} TksEntry;

// Another player's invitation into its team.
typedef struct {
    // The player who invites.
    uint64_t sender;
    // The sender's name if that is signed, or else empty.
    const char *name;
    // The team's code.
    const char *code;
} TksInvitation;

// Something that happened on a stream, in the order that the server sent it.
typedef uint32_t TksSceneEventKind;
enum {
    // A login, a resume or a transfer has put the player into an instance. Forget all who were in view.
    TKS_SCENE_EVENT_PLACED = 1,
    // The player was moved within its instance. Its view goes on.
    TKS_SCENE_EVENT_JUMPED = 2,
    // Everyone in view has appeared, after the latest placement or jump.
    TKS_SCENE_EVENT_ARRIVED = 3,
    // The transfer that was asked for goes ahead after a while, unless the player moves.
    TKS_SCENE_EVENT_CASTING = 4,
    // The transfer that was asked for will not happen, and the player stays where it is.
    TKS_SCENE_EVENT_TRANSFER_REFUSED = 5,
    // The player has a seat in a room. It comes again at each login and resume while the room lasts.
    TKS_SCENE_EVENT_SEATED = 6,
    // The stream is lost, and the library is trying to resume. The player is then placed, or closed.
    TKS_SCENE_EVENT_DROPPED = 7,
    // The library is moving the player to another server, which has or takes over its zone. It is then placed, or closed.
    TKS_SCENE_EVENT_REDIRECTED = 8,
    // Someone came into view.
    TKS_SCENE_EVENT_APPEARED = 9,
    // Someone in view moved or stopped.
    TKS_SCENE_EVENT_MOVED = 10,
    // Someone is no longer in view.
    TKS_SCENE_EVENT_LEFT = 11,
    // Someone in view changed its profile.
    TKS_SCENE_EVENT_PROFILE_CHANGED = 12,
    // A game-defined message has come.
    TKS_SCENE_EVENT_MESSAGE = 13,
    // A report was refused.
    TKS_SCENE_EVENT_CORRECTED = 14,
    // A login, profile or message was refused. The stream stays open, so a login can be tried again.
    TKS_SCENE_EVENT_REFUSED = 15,
    // The last event.
    TKS_SCENE_EVENT_CLOSED = 16,
    // A message of this client's was never confirmed: its player left first, or this login has ended or is
    // being redirected. It may have arrived all the same, if only the confirmation was lost.
    TKS_SCENE_EVENT_UNDELIVERED = 17,
    // The player has joined or left a team, or its team has another leader, other members or a new code. After a
    // login it comes only if the player is in a team.
    TKS_SCENE_EVENT_TEAM_CHANGED = 18,
    // The walls of the scene are there, or a door in them has been shut or opened. It comes only if they are wanted.
    TKS_SCENE_EVENT_WALLS_CHANGED = 19,
    // A request about a match or a team has been carried out.
    TKS_SCENE_EVENT_REQUEST_GRANTED = 20,
    // A request has not been carried out. Only if the reason is that the server is overloaded, or that the login
    // has ended, may it have taken effect all the same.
    TKS_SCENE_EVENT_REQUEST_REFUSED = 21,
    // The answer to a request for a list of rooms.
    TKS_SCENE_EVENT_ROOMS_LISTED = 22,
    // The player's entry has changed, or has waited for another 5 s.
    TKS_SCENE_EVENT_ENTRY_CHANGED = 23,
    // A player asks this one into its team. To accept, join the team with the code.
    TKS_SCENE_EVENT_INVITED = 24,
};

typedef struct {
    TksSceneEventKind kind;
    union {
        TksPlacement placed;
        TksJump jumped;
        TksCast casting;
        TksRefusal transfer_refused;
        TksSeatNotice seated;
        TksRefusal dropped;
        TksRedirect redirected;
        TksAppearance appeared;
        TksMove moved;
        TksDeparture left;
        TksProfileChange profile_changed;
        TksSceneMessage message;
        TksCorrection corrected;
        TksRefusal refused;
        TksRefusal closed;
        TksSentMessage undelivered;
        TksTeam team_changed;
        TksMapWalls walls_changed;
        TksGrantedRequest request_granted;
        TksRefusedRequest request_refused;
        TksRoomPage rooms_listed;
        TksEntry entry_changed;
        TksInvitation invited;
    };
} TksSceneEvent;

// How a stream is doing.
typedef struct {
    // What a login takes to resume this one, or null. Keep it as secret as a ticket.
    const char *resume_token;
    TksBool has_round_trip;
    // Known from a second after ready.
    uint64_t round_trip_us;
    TksBool has_server_time;
    // What the server's monotonic clock reads, as far as its pings tell.
    uint64_t server_time_us;
} TksSceneState;

// What a transfer asks for.
typedef struct {
    // A `TksDestinationKind`, which says what the next three mean.
    uint32_t kind;
    uint32_t id;
    uint32_t line;
    uint64_t guild;
    // From a team's leader: for all of the team who are logged in, or for none.
    TksBool team;
    uint64_t reserved;
} TksDestination;

// The seat that a player looks for.
typedef struct {
    // A `TksSearchKind`, which says which of the next three is read.
    uint32_t kind;
    // A queue or a room type.
    const char *name;
    // A room's id.
    uint64_t room;
    // A private room's code, as the player typed it.
    const char *code;
    // What has to be equal, such as a mode or a region.
    const TksMatchValue *values;
    size_t values_count;
    // From a team's leader: takes along all members who are logged in, on one side.
    TksBool team;
    uint64_t reserved;
} TksSearch;

// Which public rooms to list.
typedef struct {
    // Their type.
    const char *room_type;
    // Only rooms that have these values are listed.
    const TksMatchValue *values;
    size_t values_count;
    // The `next` of the page before, or 0 for the first page.
    uint64_t after;
    uint64_t reserved;
} TksRoomQuery;

// Where to draw someone in view. It glides from move to move and walks its path, a little in the past.
typedef struct {
    // Whose it is.
    TksWho who;
    // Where to draw it.
    TksPosition position;
    // In degrees. On a path it is the way of the walk: 0 along z, and 90 along x.
    float facing;
    // Its position is changing, which suits a walking animation.
    TksBool moving;
    uint64_t reserved;
} TksScenePose;

// Everyone in view, as of the events that have been taken.
typedef struct {
    // The players and then the NPCs, each in the order of their ids.
    const TksScenePose *poses;
    size_t poses_count;
} TksSceneView;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's own `TKS_ABI_VERSION`. It serves programs that were compiled with that or a lower one.
uint32_t tks_abi_version(void);

// Begins to join the seat of a token, which takes over from any earlier client with it. It blocks for the
// lookup of the room's address. A room that was created with a version takes only that `game_version`.
// `options` may be null. With a spectator's token the client gets the view of the seat that it follows, and
// the calls that would send something return `TKS_OUT_OF_TURN`, but `tks_arena_ready` does nothing.
TksStatus tks_arena_join(const char *token, const char *game_version, const TksOptions *options, TksArena **out);

// Tries once to send what is waiting, and drops the link. Unless it has left, the token can join again. Null is ignored.
void tks_arena_free(TksArena *room);

// Reads what has come and sends what is due. Call it at the start of each frame, and after sending commands.
TksStatus tks_arena_poll(TksArena *room);

// Moves the room's time and the view on, and gives how many commands to send: one for each of the room's
// ticks, and none before it starts or while a second's worth is unanswered. Take the events before
// sending them, since it can bring a correction.
TksStatus tks_arena_advance(TksArena *room, uint32_t *out);

// Lends the oldest event not yet taken, or returns `TKS_NOTHING`.
TksStatus tks_arena_next_event(TksArena *room, const TksArenaEvent **out);

// Lends the client's state.
TksStatus tks_arena_state(TksArena *room, const TksArenaState **out);

// Shows the others how far this client has loaded, from 0 to 100.
TksStatus tks_arena_set_loaded(TksArena *room, uint32_t percent);

// Says that this seat can start, with a loadout of up to 4 KiB for the rules. Only a seat's first counts.
TksStatus tks_arena_ready(TksArena *room, const void *loadout, size_t size);

// Sends a command, as made at the last advance by a player who saw the view as it then was. Its `id`,
// which may be null, counts from 0 and on through a rejoin.
TksStatus tks_arena_send_command(TksArena *room, const TksCommand *command, uint64_t *id);

// Gives the seat up for good. Keep polling until the event `ENDED`.
TksStatus tks_arena_leave(TksArena *room);

// Lends a named field of an entity that this handle has lent, or of a copy of one. A number is as it was at
// the entity's time, and is interpolated if its field says so. A text, a list or a map is the newest that
// has come. It returns `TKS_NOTHING` if the entity is no longer in view, if its kind has no such field, or
// if this client is not sent the field.
TksStatus tks_arena_field(TksArena *room, const TksArenaEntity *entity, const char *name, const TksFieldValue **out);

// Lends a named field of the room, or returns `TKS_NOTHING` if it has none of that name, or none yet. Of a
// field for a side or an owner, this is the value of this client's side or seat. An interpolated field is
// as old as the view, and any other is the newest that has come.
TksStatus tks_arena_room_field(TksArena *room, const char *name, const TksFieldValue **out);

// Lends the names of the fields of a kind of entity. They are known from the event `ARRIVED` on.
TksStatus tks_arena_field_names(TksArena *room, uint32_t kind, const TksFieldNames **out);

// Finds the item with a key in a map that is still on loan, or returns `TKS_NOTHING`. The item lasts as
// long as the map does.
TksStatus tks_map_find(const TksFieldValue *map, const char *key, const TksFieldValue **out);

// Lends the entities as of the last advance. This is what to draw, and what the room tests this client's
// shots against.
TksStatus tks_arena_view(TksArena *room, const TksArenaView **out);

// Lends an entity as the room last gave it, or returns `TKS_NOTHING` if it is not in view.
TksStatus tks_arena_latest(TksArena *room, uint32_t entity, const TksArenaEntity **out);

// Lends the own entity and the commands under way, or returns `TKS_NOTHING` if the seat controls none.
TksStatus tks_arena_prediction(TksArena *room, const TksPrediction **out);

// Why the last call that failed on this thread did. It lasts until the next one that fails there.
const char *tks_last_error(void);

// Begins to join with a seat's or a spectator's token, which takes over from any earlier client with it,
// and gets the room from frame 1. It blocks for the lookup of the room's address. A room that was created
// with a version takes only that `game_version`. `options` may be null.
TksStatus tks_lockstep_join(const char *token, const char *game_version, const TksOptions *options, TksLockstep **out);

// Reads a replay file, which then plays as a room does. One that is cut short or damaged gives every
// whole frame before that.
TksStatus tks_lockstep_replay(const char *path, TksLockstep **out);

// Tries once to send what is waiting, and drops the link. Unless it has left, the token can join again. Null is ignored.
void tks_lockstep_free(TksLockstep *room);

// Reads what has come and sends what is due. Call it at the start of each tick, and after sending inputs.
TksStatus tks_lockstep_poll(TksLockstep *room);

// Lends the oldest event not yet taken, or returns `TKS_NOTHING`.
TksStatus tks_lockstep_next_event(TksLockstep *room, const TksLockstepEvent **out);

// Lends the room's data and its seats', or returns `TKS_NOTHING` until the event `JOINED` has been taken.
TksStatus tks_lockstep_setup(TksLockstep *room, const TksLockstepSetup **out);

// Gives how many frames to run in this tick of the game: one for each frame's time, held back by as much
// as the network has lately needed, and after a gap up to 256. A game may run fewer, or more.
TksStatus tks_lockstep_frames_to_run(TksLockstep *room, uint32_t *out);

// Lends the next frame, or returns `TKS_NOTHING`. The room is told that the game has run it.
TksStatus tks_lockstep_next_frame(TksLockstep *room, const TksFrame **out);

// Gives whether the game should send inputs for `actor` now: this client hosts it as of the last frame
// taken, and is not catching up. A seat hosts its own character unless it is away.
TksStatus tks_lockstep_hosts(TksLockstep *room, const TksActor *actor, TksBool *out);

// Lends the client's state.
TksStatus tks_lockstep_state(TksLockstep *room, const TksLockstepState **out);

// Shows the others how far this client has loaded, from 0 to 100.
TksStatus tks_lockstep_set_loaded(TksLockstep *room, uint32_t percent);

// Says that this seat can start, with its loadout of up to 4 KiB. Only a seat's first counts.
TksStatus tks_lockstep_ready(TksLockstep *room, const void *loadout, size_t size);

// Sends an input of up to 512 bytes, for an actor that this client hosts, or with a null `actor` for its
// own character. It lands in exactly one frame, after those sent before it, or else the event
// `INPUT_SKIPPED` names its `id`, which may be null. One that is `replaceable`, such as a joystick's
// direction, gives way to a newer one of its kind and actor that is queued with it.
TksStatus tks_lockstep_send_input(TksLockstep *room,
                                  const TksActor *actor,
                                  uint32_t kind,
                                  const void *data,
                                  size_t size,
                                  TksBool replaceable,
                                  uint64_t *id);

// Gives the checksum of the game's state after the frame that was taken last. It is compared with the
// other clients' if that frame is checked.
TksStatus tks_lockstep_report_checksum(TksLockstep *room, uint64_t checksum);

// Reports something that every client must see happen in the frame that was taken last, such as the
// death (`kind`) of a monster (`value`). There can be 128 between two checked frames.
TksStatus tks_lockstep_report_fact(TksLockstep *room, uint32_t kind, uint64_t value);

// Reports how the game ended, in up to 4 KiB that are equal for all who agree. Only a seat's first
// report counts. Keep running frames: the verdict comes in the last.
TksStatus tks_lockstep_report_end(TksLockstep *room, const void *result, size_t size);

// Votes for a pause, or takes that vote back. The room is paused while more than half of each side's online
// seats are for it, and its budget lasts. Every vote lapses when the pause ends.
TksStatus tks_lockstep_vote_pause(TksLockstep *room, TksBool is_for);

// Gives the seat up for good, which also withdraws a report of the end from the last 10 s. Keep polling
// until the event `ENDED`.
TksStatus tks_lockstep_leave(TksLockstep *room);

// Connects to `server`, a host and port, and logs in. It blocks for the name's lookup and the TCP
// handshake. The answer is the event `PLACED` or `REFUSED`. `options` may be null.
TksStatus tks_scene_connect(const char *server, const TksLogin *login, const TksOptions *options, TksScene **out);

// Tries once to send what is waiting, and closes the stream. Without a logout the player stays for a while as dropped. Null is ignored.
void tks_scene_free(TksScene *scene);

// Reads what has come and writes what is waiting. Call it once a frame or more often.
TksStatus tks_scene_poll(TksScene *scene);

// Lends the oldest event not yet taken, or returns `TKS_NOTHING`.
TksStatus tks_scene_next_event(TksScene *scene, const TksSceneEvent **out);

// Lends the stream's state.
TksStatus tks_scene_state(TksScene *scene, const TksSceneState **out);

// Lends the player's team as of the last poll, or returns `TKS_NOTHING` if the player is in none.
TksStatus tks_scene_team(TksScene *scene, const TksTeam **out);

// Tries again after a refused login. The server allows 5 s from the refusal.
TksStatus tks_scene_log_in(TksScene *scene, const TksLogin *login);

// Says that the scene is loaded. Everyone in view then appears, and reports count.
TksStatus tks_scene_ready(TksScene *scene);

// Reports where the player is: at least once a second while it moves, and when it stops. Of over 60 a second, only the newest go.
TksStatus tks_scene_report(TksScene *scene,
                           const TksSceneMotion *motion);

// Replaces the player's profile. What its ticket signed stays, and cannot be set to another value.
TksStatus tks_scene_set_profile(TksScene *scene, const TksProfile *profile);

// Sends a game-defined message of up to 4 KiB to a `TksAudience`. `player` is the id of the player or the NPC
// that is the audience, and one of the other kind is an error. The message arrives once, or else `REFUSED`
// or `UNDELIVERED` follows.
TksStatus tks_scene_send(TksScene *scene,
                         uint32_t audience,
                         uint64_t player,
                         uint32_t kind,
                         const void *data,
                         size_t size);

// Asks to go elsewhere. The answer is the event `PLACED` or `JUMPED`, perhaps after `CASTING`, or else
// `TRANSFER_REFUSED`.
TksStatus tks_scene_transfer(TksScene *scene, const TksDestination *destination);

// Removes the player at once. Keep polling until the event `CLOSED`.
TksStatus tks_scene_log_out(TksScene *scene);

// Looks for a seat. Once that is granted the player has an entry, of which `ENTRY_CHANGED` tells.
//
// This call and the next nine are requests. Each is carried out once, even if the stream breaks, and is
// answered by `REQUEST_GRANTED` or `REQUEST_REFUSED`. `out` may be null, and gets the number that the answer
// names. A request has at most 2 KiB. While 8 wait for their answers, the status is `TKS_BACKLOG`.
TksStatus tks_scene_search(TksScene *scene, const TksSearch *search, uint32_t *out);

// Ends the player's entry, or declines its match. Once that is granted, no seat comes of the entry.
TksStatus tks_scene_cancel_search(TksScene *scene, uint32_t *out);

// Accepts the match of an entry that is `TKS_ENTRY_STATE_ACCEPTING`.
TksStatus tks_scene_accept_match(TksScene *scene, uint32_t *out);

// Asks for a page of the public rooms. `ROOMS_LISTED` comes in place of `REQUEST_GRANTED`.
TksStatus tks_scene_list_rooms(TksScene *scene, const TksRoomQuery *query, uint32_t *out);

// Makes a team, which this player leads. `TEAM_CHANGED` brings its code.
TksStatus tks_scene_create_team(TksScene *scene, uint32_t *out);

// Sends a player of the same zone the event `INVITED`, with the team's code.
TksStatus tks_scene_invite(TksScene *scene, uint64_t player, uint32_t *out);

// Joins the team that has this code.
TksStatus tks_scene_join_team(TksScene *scene, const char *code, uint32_t *out);

// Leaves the team. If the player led it, the next member does now.
TksStatus tks_scene_leave_team(TksScene *scene, uint32_t *out);

// For the leader: puts a member out, and gives the team a new code.
TksStatus tks_scene_remove_member(TksScene *scene, uint64_t player, uint32_t *out);

// For the leader: has another member lead.
TksStatus tks_scene_pass_lead(TksScene *scene, uint64_t player, uint32_t *out);

// Lends where to draw everyone in view now. Call it once a frame, after taking the events.
TksStatus tks_scene_view(TksScene *scene, const TksSceneView **out);

// Lends where to draw one player or NPC now, or returns `TKS_NOTHING` if it is not in view. `id` is that of
// its `who`.
TksStatus tks_scene_pose(TksScene *scene, uint64_t id, const TksScenePose **out);

// Sets from how far away a move is a teleport, which is drawn at once and not as a glide. It is 20 units
// until then.
TksStatus tks_scene_set_snap_distance(TksScene *scene, float distance);

// Has the library get the walls of this scene's map, and of each map that the player comes to later.
// The event `WALLS_CHANGED` brings them.
TksStatus tks_scene_want_walls(TksScene *scene);

// Gives where a move ends if it slides along the walls. Without walls, that is its `end`. The height of
// `start` says which floor it is on.
TksStatus tks_scene_slide(TksScene *scene, const TksPosition *start, const TksPosition *end, TksPosition *out);

// Gives the share of a shot that lies before the first wall, or returns `TKS_NOTHING` if it meets none.
TksStatus tks_scene_first_wall(TksScene *scene, const TksPosition *start, const TksPosition *end, float *out);

// Has the library get the walls of the room's map, once the room has started. The event `WALLS_CHANGED`
// brings them.
TksStatus tks_arena_want_walls(TksArena *room);

// Like `tks_scene_slide`. This is how the rules' own moves slide, so use it to predict them.
TksStatus tks_arena_slide(TksArena *room, const TksPosition *start, const TksPosition *end, TksPosition *out);

// Like `tks_scene_first_wall`.
TksStatus tks_arena_first_wall(TksArena *room, const TksPosition *start, const TksPosition *end, float *out);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TICKSHARD_H */
