// Puts a scene's ticks on the client's clock without the network's jitter, and says which time is drawn.

const TICK_MS = 1000 / 30;
/** A scene sends moves this often. */
const SEND_MS = 100;
/** A batch can be this much later than its time before anyone is seen to halt. */
const JITTER_MS = 60;

export class Timeline {
  #batchMs = 0;
  #tick: number | undefined;

  /** The time that is drawn now. It trails by enough that the next move has come. */
  get shownMs(): number {
    return performance.now() - SEND_MS - JITTER_MS;
  }

  /**
   * Returns the time of a batch that has just come. Batches stay as far apart as their ticks, and the timeline moves
   * only when one comes before its time, or later than the jitter allows.
   */
  stamp(tick: number): number {
    if (tick === this.#tick) return this.#batchMs;
    const nowMs = performance.now();
    const dueMs = this.#tick === undefined ? nowMs : this.#batchMs + Math.max(tick - this.#tick, 0) * TICK_MS;
    this.#batchMs = Math.min(Math.max(dueMs, nowMs - JITTER_MS), nowMs);
    this.#tick = tick;
    return this.#batchMs;
  }

  /** Starts afresh, since another scene counts its own ticks. */
  reset(): void {
    this.#tick = undefined;
  }
}
