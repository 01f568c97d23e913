// What an arena tells a game beside its entities. What happened while the seat had no client comes too.
import type { ArenaSetup, Roster } from '../generated/tickshard/v1/room.js';
import type { Vector } from '../generated/tickshard/v1/stream.js';
import type { Newcomer, RoomEvents } from '../room.js';
import type { Walls } from '../walls.js';
import type { ClaimOutcome, Presence } from '../wire/names.js';
import type { FieldValue } from '../wire/values.js';

/** The named fields of a game that has not given their types. */
export type AnyFields = Record<string, FieldValue>;

/** A named field's new value. A test of `field` narrows the type of `value`. */
export type Change<Fields = AnyFields> = {
  [Name in keyof Fields]: { entity: number | undefined; field: Name; value: Fields[Name] };
}[keyof Fields];

export interface ArenaEvents<Fields = AnyFields> extends RoomEvents {
  /** The first event. */
  joined: Pick<Roster, 'room' | 'seats'> & Pick<ArenaSetup, 'rules' | 'rulesVersion'> & { tickHz: number };
  /** This client has every entity in its view, with its named fields, and the room's fields. */
  arrived: undefined;
  /**
   * A named field has a new value. There is no `entity` for a field of the room. An entity that comes into view brings
   * one of these for each field that has been set.
   */
  changed: Change<Fields>;
  /** The walls of the room's map are there, or a door in them has been shut or opened. It needs `wantWalls`. */
  walls: Walls;
  /** A newcomer has got a seat. If it `takesOver`, it goes on with the entities of the seat's last player. */
  seated: Newcomer & { takesOver: boolean };
  /** A game-defined event from the rules, with the room's time of it. */
  game: { timeMs: number; kind: number; data: Uint8Array };
  /** Every seat is online until this says otherwise. */
  presence: { seat: number; presence: Presence };
  /** How a command's claim fared, and if it was in a contest, the room's time when that was decided. */
  claim: { command: number; object: number; outcome: ClaimOutcome; contestMs: number | undefined };
  /** These commands came faster than the room's ticks, as after a gap in the network, and had no effect. */
  commandsDropped: { first: number; count: number };
  /** The client is to move its own entity on from here: it was given it, refused a move, or moved by the rules. */
  corrected: { position: Vector };
  /** This many events were not kept while the seat had no client. */
  missed: { events: number };
  /** The rules have ended the match. It is not `stored` if the server's store is failing. */
  finished: { result: Uint8Array; stored: boolean };
}
