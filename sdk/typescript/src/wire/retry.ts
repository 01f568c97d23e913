// When to connect again: at once, and then after pauses that grow.
//
// Firefox holds a WebSocket back after each one to the same server that has failed, and for half as long again every
// time. After ten seconds without a network, that can be longer than the server waits for a resume. So in Firefox it
// is a plain HTTP request, which nothing holds back, that finds out when the server can be reached again.

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 2000;
const PROBE_PAUSE_MS = 500;
const PROBE_TIMEOUT_MS = 5000;

export class Retry {
  readonly #url: string;
  readonly #longestPauseMs: number;
  #pauseMs = 0;
  #dueMs = 0;
  /** A probe has been answered once, so the page's content security policy does not forbid them. */
  #canProbe = false;
  #hasConnected = false;
  /** A WebSocket has connected, or a probe has been answered, since the last attempt began. */
  #seemsReachable = true;
  #probeDueMs = 0;

  constructor(url: string, longestPauseMs = LONGEST_PAUSE_MS) {
    this.#url = url;
    this.#longestPauseMs = longestPauseMs;
  }

  /** An attempt begins. The pause counts from here, so after a stream that has lasted the next is due at once. */
  attempt(now: number): void {
    this.#seemsReachable = false;
    // Scattered, so that those whom one fault dropped do not come back together.
    this.#dueMs = now + this.#pauseMs * (0.5 + Math.random() / 2);
    this.#pauseMs = Math.min(Math.max(2 * this.#pauseMs, FIRST_PAUSE_MS), this.#longestPauseMs);
  }

  succeeded(): void {
    this.#pauseMs = FIRST_PAUSE_MS;
    this.#seemsReachable = true;
    if (!this.#hasConnected && globalThis.navigator?.userAgent?.includes('Firefox/')) void this.#probe();
    this.#hasConnected = true;
  }

  /** Whether to attempt now. Call it again and again until it is. */
  due(now: number): boolean {
    if (now < this.#dueMs) return false;
    if (this.#seemsReachable || !this.#canProbe) return true;
    if (now >= this.#probeDueMs) {
      this.#probeDueMs = now + PROBE_PAUSE_MS;
      void this.#probe();
    }
    return false;
  }

  /** Any answer will do, even a proxy's 404. */
  async #probe(): Promise<void> {
    try {
      const url = new URL(this.#url.replace(/^ws/i, 'http'));
      url.pathname = url.pathname.replace(/\/?$/, '/healthz');
      const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
      await fetch(url, { method: 'HEAD', mode: 'no-cors', cache: 'no-store', credentials: 'omit', signal });
      this.#canProbe = this.#seemsReachable = true;
    } catch {
      // The server cannot be reached yet, and `due` asks again.
    }
  }
}
