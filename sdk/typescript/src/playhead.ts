// The jitter buffer: a playhead that trails the arrival of frames or snapshots by just enough to play them evenly.
// Times are in microseconds. It behaves as the Rust client's does.

/** The playhead waits for all but one in fifty of the latest so many frames. */
const SAMPLES = 256;
const LATE_ONE_IN = 50;
/** The most that it trails the quickest frame. A later one was in an outage, which no buffer should cover. */
const DEEPEST_US = 300_000;
/** A small error is worked off at this time constant, and a large one, in a catch-up, at this. */
const EASE_US = 500_000;
const CATCH_UP_US = 250_000;
/** A frame that is no later than the one before, give or take this, came in a burst with it. */
const SLACK_US = 5000;
/** A longer wait between two calls is a pause, which does not move the playhead by itself. */
const LONGEST_TICK_US = 250_000;

export const nowUs = (): number => performance.now() * 1000;

export class Playhead {
  /** Of each frame, its arrival less its time. With none, as in a replay, the playhead follows the clock. */
  readonly #offsets: number[] = [];
  #burst = { first: 0, count: 0 };
  #position = 0;
  #moved: number | undefined;

  arrived(now: number, frameTime: number): void {
    const offsets = this.#offsets;
    const offset = now - frameTime;
    if (offset > (offsets.at(-1) ?? -Infinity) + SLACK_US) {
      this.#burst = { first: offset, count: 0 };
    } else if (this.#burst.first - offset > DEEPEST_US) {
      // The backlog of an outage says nothing of jitter, not even its last few frames.
      offsets.length = Math.max(offsets.length - this.#burst.count, 0);
      this.#burst.count = 0;
    }
    if (offsets.push(offset) > SAMPLES) offsets.shift();
    this.#burst.count++;
  }

  /** Forgets the arrivals so far, because a pause has moved the game's time against the clock. */
  forgetArrivals(): void {
    this.#offsets.length = this.#burst.count = 0;
  }

  /** Moves on to `now`, though to no less than `least` and no more than `most`, and says where that is. */
  advance(now: number, least: number, most: number): number {
    const elapsed = Math.min(now - (this.#moved ?? now), LONGEST_TICK_US);
    this.#moved = now;
    let position = this.#position + elapsed;
    const offset = this.#offset();
    if (offset !== undefined) {
      const gap = now - offset - position;
      if (gap <= DEEPEST_US) position += Math.max((gap * elapsed) / EASE_US, -elapsed / 4);
      else position += Math.min((Math.max(gap, 4 * CATCH_UP_US) * elapsed) / CATCH_UP_US, gap);
    }
    this.#position = Math.min(Math.max(position, least), most);
    return this.#position;
  }

  /** What the playhead should trail the client's clock by. */
  #offset(): number | undefined {
    const quickest = Math.min(...this.#offsets);
    const timely = this.#offsets.filter((offset) => offset - quickest <= DEEPEST_US).sort((a, b) => b - a);
    return timely[Math.floor(timely.length / LATE_ONE_IN)];
  }
}
