// When to connect again: at once, and then after pauses that grow to 2 s.

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 2000;

export class Retry {
  #pauseMs = 0;
  #dueMs = 0;

  /** An attempt begins. The pause counts from here, so after a stream that has lasted the next is due at once. */
  attempt(now: number): void {
    // Scattered, so that those whom one fault dropped do not come back together.
    this.#dueMs = now + this.#pauseMs * (0.5 + Math.random() / 2);
    this.#pauseMs = Math.min(Math.max(2 * this.#pauseMs, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
  }

  succeeded(): void {
    this.#pauseMs = FIRST_PAUSE_MS;
  }

  due(now: number): boolean {
    return now >= this.#dueMs;
  }
}
