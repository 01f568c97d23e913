// An arena's three times on a client: the room's present, the past that is shown, and the next command.
import { Playhead } from '../playhead.js';

/** The clock is set by the quickest of so many snapshots. */
const SAMPLES = 32;
/** The others are shown this many ticks behind the snapshots, so that one can be lost with no hitch. */
const INTERPOLATION_TICKS = 2;
/** What is shown is never further behind the newest snapshot than this and those ticks. */
const MOST_BEHIND_US = 300_000;
/** A game that has stalled makes up no more commands than this. */
const MOST_COMMANDS = 4;

/** How far back from the newest snapshot entities have to be kept. */
export function keptTicks(hz: number): number {
  return Math.floor((MOST_BEHIND_US * hz) / 1e6) + INTERPOLATION_TICKS + 2;
}

/** `now` is in microseconds. */
export class Clock {
  /** In ticks, as of the last advance. */
  present = 0;
  shown = 0;
  readonly #stepUs: number;
  /** Of each snapshot, the room's time when it was sent less the client's when it came. */
  readonly #leads: number[] = [];
  readonly #playhead = new Playhead();
  #advanced: number | undefined;
  /** Half a command at first, so that a game whose own tick is as long as the room's gets one in each. */
  #owed = 0.5;
  #isOutdated = false;

  constructor(hz: number) {
    this.#stepUs = 1e6 / hz;
  }

  /** The room may have stood still, so the next snapshot sets the clock anew. */
  forgetSnapshots(): void {
    this.#isOutdated = true;
  }

  arrived(now: number, tick: number): void {
    if (this.#isOutdated) {
      this.#leads.length = 0;
      this.#playhead.forgetArrivals();
      this.#isOutdated = false;
    }
    if (this.#leads.push(tick * this.#stepUs - now) > SAMPLES) this.#leads.shift();
    this.#playhead.arrived(now, tick * this.#stepUs);
  }

  /** Moves on to `now`, and returns how many commands that is worth. */
  advance(now: number, newestTick: number, roundTripMs: number): number {
    const step = this.#stepUs;
    this.present = (Math.max(-now, ...this.#leads) + now + roundTripMs * 500) / step;

    const newest = newestTick * step;
    const least = this.#advanced === undefined ? newest : newest - MOST_BEHIND_US;
    const position = this.#playhead.advance(now, least, newest + INTERPOLATION_TICKS * step);
    this.shown = Math.max(position / step - INTERPOLATION_TICKS, 0);

    this.#owed += (now - (this.#advanced ?? now)) / step;
    this.#advanced = now;
    const due = Math.floor(this.#owed);
    this.#owed -= due;
    return Math.min(due, MOST_COMMANDS);
  }
}
