//! The limits of the wire protocol. The client and the server both enforce them.

/// The largest batch on a stream that has not logged in.
pub const LOGIN_BATCH_BYTES: usize = 8 * 1024;
/// The largest batch on a stream, in either direction.
pub const BATCH_BYTES: usize = 64 * 1024;
/// The largest WebSocket frame from a client. It fits the stream's opening, and the largest batch
/// with its length prefix.
pub const WEBSOCKET_FRAME_BYTES: usize = BATCH_BYTES + 8;
/// The largest HTTP headers of a WebSocket upgrade. A browser may add many cookies to them.
pub const UPGRADE_BYTES: usize = 16 * 1024;
/// The largest encoded profile.
pub const PROFILE_BYTES: usize = 1024;
/// The most data in a message between players.
pub const MESSAGE_BYTES: usize = 4 * 1024;
/// The most points in a path.
pub const PATH_POINTS: usize = 32;
/// The most requests about matches and teams that a client may have without an answer.
pub const OPEN_REQUESTS: usize = 8;
/// The largest such request.
pub const REQUEST_BYTES: usize = 2 * 1024;
/// The most JSON that a room's rules can publish in the list of rooms.
pub const PUBLISHED_BYTES: usize = 1024;
/// The largest absolute value of a coordinate. Beyond it, an `f32` cannot hold hundredths.
pub const COORDINATE: f32 = 100_000.0;
/// The most bytes that the walls of a map take. A map of the largest size takes less.
pub const WALLS_BYTES: usize = 32 * 1024 * 1024;

/// The largest UDP payload, and the largest packet of a link on a stream. It fits the MTU of any
/// path that carries IPv6, even through common tunnels.
pub const DATAGRAM_BYTES: usize = 1152;
/// The most datagrams or packets that a seat may send in a second. The client library sends at most
/// half as many.
pub const PACKETS_PER_S: u32 = 250;
/// The most ticks that a room can have in a second.
pub const ROOM_HZ: u32 = 128;
/// The most seats in a lockstep room.
pub const SEATS: usize = 64;
/// The most seats in an arena.
pub const ARENA_SEATS: usize = 128;
/// The most data in an input or a command.
pub const INPUT_BYTES: usize = 512;
/// The most data in a loadout, a report of the end, an arena's event or an arena's result.
pub const PAYLOAD_BYTES: usize = 4 * 1024;
/// The most JSON in a room's data.
pub const ROOM_DATA_BYTES: usize = 64 * 1024;
/// The most JSON in a seat's data.
pub const SEAT_DATA_BYTES: usize = 16 * 1024;
/// The most that one entity's named fields may [weigh](crate::state::Value::weight) together.
pub const ENTITY_STATE_BYTES: usize = 64 * 1024;
/// The most facts that a client may report between two checked frames.
pub const FACTS: usize = 128;
/// The longest name of a game's version.
pub const GAME_VERSION_BYTES: usize = 200;
/// The largest record in a seat's log.
pub const SEAT_RECORD_BYTES: usize = PAYLOAD_BYTES + 64;
/// The largest record in a room's log.
pub const ROOM_RECORD_BYTES: usize = 320 * 1024;
