// What an arena and a scene have in common: time, timers, the map and the backend.
import { checkpoint, fromCheckpoint } from './checkpoint.ts';
import { callback, type Entries, host, running } from './host.ts';
import { type Terrain, terrain } from './map.ts';
import { name } from './names.ts';
import { restore, save } from './snapshot.ts';
import { cancel, fire, setTimer, setTimers, type Timers, timers } from './timers.ts';
import { type Json, Received, type Vector } from './values.ts';

export interface GameEvent {
  kind: string;
  key: string;
  data: Json;
}

export interface Question {
  /** What `ask` returned. */
  id: number;
  kind: string;
  data: Json;
}

/** After `timed_out` or `failed`, the backend may have acted all the same. */
export interface BackendError {
  reason: 'overloaded' | 'duplicate' | 'timed_out' | 'failed';
  message: string;
}

export type Answer = { data: Json; error?: undefined } | { data?: undefined; error: BackendError };

/** What a callback returns to turn something down. The text goes to whoever asked. */
export class Refusal {
  constructor(readonly why: string) {}
}

export function refuse(why: string): Refusal {
  return new Refusal(why);
}

/** The text of a refusal, and `undefined` if the callback has returned nothing. */
export function refusalIn(returned: unknown, callbackName: string): string | undefined {
  if (returned instanceof Refusal) return String(returned.why);
  if (returned === undefined) return undefined;
  // A `false` or a promise must not pass for consent.
  throw new TypeError(`\`${callbackName}\` has to return refuse('why'), or nothing`);
}

/** The callbacks that arenas and scenes both have. `P` is the arena or the scene. */
export interface CommonRules<P, State> {
  /** Sets the game up, and returns the state that every other callback gets. A reload keeps only that. */
  start?(place: P): State;
  /** This version of the script has replaced another. This is the place to bring `state` up to date. */
  reloaded?(place: P, state: State): void;
  /** A search of `map.findPath` is over. A path is the points to walk to, with the goal last. */
  pathFound?(place: P, state: State, token: number, path: Vector[] | undefined): void;
  /** An event that was emitted is stored, and will reach the backend even if the server dies now. */
  stored?(place: P, state: State, event: GameEvent): void;
  /** An event was not stored, most often because an earlier one has its key. */
  notStored?(place: P, state: State, event: GameEvent, error: BackendError): void;
  /** A question has its answer, or has failed. */
  answered?(place: P, state: State, question: Question, answer: Answer): void;
  /** The backend calls the rules. Return the reply as JSON, or `refuse('why')`. */
  called?(place: P, state: State, kind: string, data: Json): unknown;
  /** A reload has changed the settings. */
  settingsChanged?(place: P, state: State): void;
}

export const COMMON_CALLBACKS = 'start tick reloaded pathFound stored notStored answered called settingsChanged';

let settings: Json;

export abstract class Place {
  /** The game's time in seconds, from 0 at the start. Rules have no other clock. */
  get time(): number {
    return host('time');
  }

  /** The config's `[settings]`, with this room type's or this scene's own laid over them. */
  get settings(): Json {
    settings ??= host('settings');
    return settings;
  }

  get map(): Terrain {
    return terrain;
  }

  /** A whole number from 0 up to, and without, `bound`. */
  random(bound: number): number {
    return host('random', bound);
  }

  /**
   * Calls `run` once after so many seconds, with the state and with `parts`. Returns the timer, for `cancel`.
   * `run` has to be declared at the top of a file, so that a reload finds its new version.
   */
  after<State, Parts extends unknown[]>(
    seconds: number,
    run: (place: this, state: State, ...parts: Parts) => void,
    ...parts: Parts
  ): number {
    return setTimer(seconds, run, parts);
  }

  /** Like `after`, but again and again. If `run` repeats already, this only changes how often. */
  every<State>(seconds: number, run: (place: this, state: State) => void): number {
    return setTimer(seconds, run);
  }

  /** Stops a timer, unless it is over. */
  cancel(timer: number): void {
    cancel(timer);
  }

  /**
   * Has an event stored, which the backend gets as `game.event`. Of all events with one `key`, only the first is stored.
   * The rules then hear `stored` or `notStored`, unless too much is waiting and this returns false.
   */
  emit(kind: string, key: string, data?: unknown): boolean {
    return host('emit', kind, key, data);
  }

  /** Asks the backend, and returns the question's id. The rules then hear `answered`, unless this returns nothing. */
  ask(kind: string, data?: unknown): number | undefined {
    return host('ask', kind, data);
  }
}

/** The entries that arenas and scenes share. `handles` lists the handles that a reload has to keep. */
export function commonEntries(place: Place, handles: () => unknown[]): Entries {
  const passed = ['tick', 'reloaded', 'pathFound', 'stored', 'notStored', 'answered'].map((entry) => [
    entry,
    (first: unknown, second: unknown): void => void callback(entry, place, first, second),
  ]);
  return {
    ...Object.fromEntries(passed),
    start(): void {
      settings = running.state = undefined;
      setTimers();
      running.state = running.definition.callbacks.start?.(place);
    },
    timer: (id: number) => fire(place, id),
    called(kind: string, data: Json): unknown {
      const reply = callback('called', place, kind, data);
      return reply instanceof Refusal ? { refused: String(reply.why) } : { reply };
    },
    settingsChanged(): void {
      settings = undefined;
      callback('settingsChanged', place);
    },
    save: () => save([running.state, timers, handles()]),
    restore(json: string): void {
      const [state, saved] = restore(json) as [unknown, Timers];
      running.state = state;
      setTimers(saved);
    },
    checkpoint: () => checkpoint(handles()),
    fromCheckpoint(json: string): void {
      settings = undefined;
      fromCheckpoint(json);
    },
  };
}

name('Received', Received);
