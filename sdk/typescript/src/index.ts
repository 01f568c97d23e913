// All that is public.
export { ArenaClient, type CommandOptions } from './arena/client.js';
export type { AnyFields, ArenaEvents, Change } from './arena/events.js';
export type { Entity } from './arena/track.js';
export type { Seat } from './generated/tickshard/v1/room.js';
export type { Vector } from './generated/tickshard/v1/stream.js';
export { type InputOptions, LockstepClient } from './lockstep/client.js';
export type { Frame, FrameEvent, LockstepEvents, Pause } from './lockstep/types.js';
export type { JoinOptions, Loading, Newcomer } from './room.js';
export { SceneClient } from './scene/client.js';
export type { SceneEvents } from './scene/events.js';
export type { Answer, Entry, Goal, ListedRoom, ListOptions, Lobby, RoomPage, SearchOptions } from './scene/lobby.js';
export type { Pose } from './scene/trail.js';
export type {
  Attribute,
  Audience,
  Character,
  Destination,
  Motion,
  Profile,
  SceneOptions,
  Team,
} from './scene/types.js';
export type { Transport } from './transport.js';
export type { Wall, Walls } from './walls.js';
export type { Actor, Input } from './wire/inputs.js';
export type { Signal } from './wire/link.js';
export type { Agreement, ClaimOutcome, End, EndReason, EntryState, Presence, Reason, Refusal } from './wire/names.js';
export type { WebSocketLike } from './wire/stream.js';
export type { FieldValue, Quaternion } from './wire/values.js';
