// A referee for a lockstep room: the game itself, which the server runs on the same frames as the clients.
import { checkpoint, fromCheckpoint } from './checkpoint.ts';
import { checkFunction, Definition, type Entries, running } from './host.ts';
import type { Json, Payload, Presence } from './values.ts';

export interface Seat {
  zone: number;
  player: bigint;
  side: number;
}

/** The room as it is at its first frame. A client has the same in its event `joined`. */
export interface Setup {
  room: bigint;
  gameVersion: string;
  frameHz: number;
  monsterGroups: number;
  seats: Seat[];
  data: Json;
  seatData: Json[];
}

export interface Input {
  sender: number;
  actor: { seat: number; monster?: undefined } | { monster: number; seat?: undefined };
  kind: number;
  data: Uint8Array;
}

export type FrameEvent =
  | { type: 'start'; loadouts: (Uint8Array | undefined)[] }
  | ({ type: 'seated'; seat: number; data: Json; takesOver: boolean } & Seat)
  | { type: 'loadout'; seat: number; payload: Uint8Array }
  | { type: 'presence'; seat: number; presence: Presence | 'unknown' }
  | { type: 'characterHost'; seat: number; host: number | undefined }
  | { type: 'monsterHost'; group: number; host: number | undefined }
  /** Only clients get this. */
  | { type: 'verdict' };

/** One step of the game, as the TypeScript client gives it too. */
export interface Frame {
  /** Counted from 1. */
  index: number;
  stepUs: number;
  timeUs: number;
  /** Take random numbers from this, since the clients cannot repeat the server's `Math.random`. */
  seed: number;
  checked: boolean;
  events: FrameEvent[];
  inputs: Input[];
}

/** A lockstep game. It needs nothing of the server, so the clients can run the very same object. */
export interface LockstepGame<State> {
  start(setup: Setup): State;
  frame(state: State, frame: Frame): void;
  /** What an honest client gives `reportChecksum` after a checked frame. */
  checksum?(state: State): bigint | number;
  /** The result once the match is over, and until then `undefined` or null. */
  result(state: State): Exclude<Payload, boolean> | undefined;
}

/** Makes a game the referee of a room type. Have it be the default export of the file that the type names. */
export function defineLockstep<State>(game: LockstepGame<State>): Definition<State> {
  for (const key of ['start', 'frame', 'result'] as const) checkFunction(key, game[key]);
  const entries: Entries = {
    start(setup: Setup): void {
      running.state = game.start(setup);
    },
    frame(frame: Frame): unknown {
      game.frame(running.state as State, frame);
      const result: unknown = game.result(running.state as State);
      // A `false` may mean that the match goes on, or that it is lost.
      if (typeof result === 'boolean')
        throw new TypeError('`result` has to return the result or undefined, not a boolean');
      return result ?? undefined;
    },
    checkpoint: () => checkpoint([]),
    fromCheckpoint,
    checksum(): unknown {
      const checksum = game.checksum?.(running.state as State);
      if (typeof checksum === 'number' && !Number.isInteger(checksum)) {
        throw new TypeError(`\`checksum\` has to return a whole number, not ${checksum}`);
      }
      return checksum === undefined ? undefined : BigInt.asUintN(64, BigInt(checksum));
    },
  };
  return new Definition('lockstep', {}, entries);
}
