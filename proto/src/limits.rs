//! The sizes that both ends of the wire hold each other to.

/// A batch on a stream that has not logged in.
pub const LOGIN_BATCH_BYTES: usize = 4 * 1024;
/// A batch on a stream, in either direction.
pub const BATCH_BYTES: usize = 64 * 1024;
/// A client's WebSocket frame: the largest batch, its length, and the stream's opening.
pub const WEBSOCKET_FRAME_BYTES: usize = BATCH_BYTES + 8;
/// The headers of a WebSocket's upgrade, which a browser fills with cookies.
pub const UPGRADE_BYTES: usize = 16 * 1024;
/// An encoded profile.
pub const PROFILE_BYTES: usize = 1024;
/// The data of a message between players.
pub const MESSAGE_BYTES: usize = 4 * 1024;
/// The points of a path.
pub const PATH_POINTS: usize = 32;
/// How far from the origin a coordinate can be. Beyond it an `f32` cannot hold hundredths.
pub const COORDINATE: f32 = 100_000.0;

/// A link's packet on a stream, and the payload of a UDP datagram. It passes any path that carries IPv6, and common tunnels.
pub const DATAGRAM_BYTES: usize = 1152;
/// The datagrams or packets that a seat may send in a second: twice what the client library ever does.
pub const PACKETS_PER_S: u32 = 250;
/// A room's ticks in a second.
pub const ROOM_HZ: u32 = 128;
/// The seats of a lockstep room.
pub const SEATS: usize = 64;
/// The seats of an arena.
pub const ARENA_SEATS: usize = 128;
/// The data of an input, and of a command.
pub const INPUT_BYTES: usize = 512;
/// A loadout, a report of the end, and an arena's event and result.
pub const PAYLOAD_BYTES: usize = 4 * 1024;
/// The facts that a client reports between two checked frames.
pub const FACTS: usize = 128;
/// The name of a game's version.
pub const GAME_VERSION_BYTES: usize = 200;
/// A record in a seat's log.
pub const SEAT_RECORD_BYTES: usize = PAYLOAD_BYTES + 64;
/// A record in a room's log.
pub const ROOM_RECORD_BYTES: usize = 320 * 1024;
