// The timer behind every time-out. Its clock stands still while timers are stopped, as in a hidden tab,
// so that waking up is not mistaken for a long silence of the server.

const PERIOD_MS = 25;
/** A longer gap between two beats counts as this. Hidden tabs get a beat a second, or fewer. */
const LONGEST_BEAT_MS = 1000;

export class Pulse {
  #awakeMs = 0;
  readonly #timer: ReturnType<typeof setInterval>;

  constructor(beat: () => void) {
    let last = performance.now();
    this.#timer = setInterval(() => {
      const now = performance.now();
      this.#awakeMs += Math.min(now - last, LONGEST_BEAT_MS);
      last = now;
      beat();
    }, PERIOD_MS);
  }

  get awakeMs(): number {
    return this.#awakeMs;
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
