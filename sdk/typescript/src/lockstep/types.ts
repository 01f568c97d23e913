// What a lockstep room gives a game: frames, and events beside them.
import type { Roster } from '../generated/tickshard/v1/room.js';
import type { Newcomer, RoomEvents } from '../room.js';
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
  /**
   * A newcomer has got a seat, with its parsed `data`. It is `joining` until it has sent its loadout and caught up. If
   * it `takesOver`, it goes on with the character of the seat's last player.
   */
  | ({ type: 'seated'; data: unknown; takesOver: boolean } & Newcomer)
  /** A newcomer, or a seat that was not ready at the start, is ready. */
  | { type: 'loadout'; seat: number; payload: Uint8Array }
  | { type: 'presence'; seat: number; presence: Presence }
  /** From this frame on, `host` moves the character of `seat`: another seat, nobody, or `seat` itself again. */
  | { type: 'characterHost'; seat: number; host: number | undefined }
  /** From this frame on, `host` moves the monsters of a group. Frame 1 names the first hosts. */
  | { type: 'monsterHost'; group: number; host: number | undefined }
  /** Closes the last frame. It is not `stored` if the server's store is failing. */
  | { type: 'verdict'; agreement: Agreement; result: Uint8Array; dissenters: number[]; stored: boolean };

export interface Pause {
  paused: boolean;
  /** The backend has asked for this pause, so votes cannot end it. */
  byBackend: boolean;
  /** The seats that vote for a pause. */
  voters: number[];
  /** What is left of the room's budget for pauses. */
  leftMs: number;
}

export interface LockstepEvents extends RoomEvents {
  /** The first event. `seats` are those that the room was created with, so a newcomer's own is not among them. */
  joined: Pick<Roster, 'room' | 'gameVersion' | 'frameHz' | 'monsterGroups' | 'seats'> & {
    /** The JSON that the backend gave the room, parsed. It is undefined if there is none. */
    data: unknown;
    /** The same for each of the `seats`. */
    seatData: unknown[];
  };
  /** While the room waits: a newcomer has got a seat, with its parsed `data`. A later one is an event in a frame. */
  seated: Newcomer & { data: unknown };
  /** The room was paused or resumed, or the votes have changed. It comes once the frames before it have been taken. */
  pause: Pause;
  /** While the room waits: a seat is ready. Only those who are ready get it. */
  loadout: { seat: number; payload: Uint8Array };
  /** The input with this number from `sendInput` will be in no frame that this client gets. */
  inputSkipped: { input: number; why: Skip['skipped'] | 'ended' };
}
