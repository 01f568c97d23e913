// What a lockstep room gives a game: frames, and events beside them.
import type { Roster } from '../generated/tickshard/v1/room.js';
import type { RoomEvents } from '../room.js';
import type { Input, Skip } from '../wire/inputs.js';
import type { Agreement, Presence } from '../wire/names.js';

/** One step of the game, the same for every seat. */
export interface Frame {
  /** Counted from 1. */
  index: number;
  /** The game time that it adds, in whole microseconds. */
  stepUs: number;
  /** The sum of all steps so far, this one included. */
  timeUs: number;
  /** 32 fresh bits. */
  seed: number;
  /** The room compares the clients' checksums after it. */
  checked: boolean;
  /** What the server itself says, to be applied before the inputs. */
  events: FrameEvent[];
  /** In the order in which every client must apply them. */
  inputs: Input[];
}

/** The server's own part of a frame. No client can forge one. */
export type FrameEvent =
  /** Opens frame 1, with a loadout for each seat that was ready. */
  | { type: 'start'; loadouts: (Uint8Array | undefined)[] }
  /** A seat that was not ready at the start is now. */
  | { type: 'loadout'; seat: number; payload: Uint8Array }
  | { type: 'presence'; seat: number; presence: Presence }
  /** From this frame on, `host` moves the character of `seat`: another seat, nobody, or `seat` itself again. */
  | { type: 'characterHost'; seat: number; host: number | undefined }
  /** From this frame on, `host` moves the monsters of a group. Frame 1 names the first hosts. */
  | { type: 'monsterHost'; group: number; host: number | undefined }
  /** Closes the last frame. It is not `stored` if the server's store is failing. */
  | { type: 'verdict'; agreement: Agreement; result: Uint8Array; dissenters: number[]; stored: boolean };

export interface LockstepEvents extends RoomEvents {
  /** The first event. */
  joined: Pick<Roster, 'room' | 'gameVersion' | 'frameHz' | 'monsterGroups' | 'seats'>;
  /** While the room waits: a seat is ready. Only those who are ready get it. */
  loadout: { seat: number; payload: Uint8Array };
  /** The input with this number from `sendInput` will be in no frame that this client gets. */
  inputSkipped: { input: number; why: Skip['skipped'] | 'ended' };
}
