// Added lag. The SDK takes any WebSocket constructor, and this one holds back all that passes through it.
import type { WebSocketLike } from '@tickshard/client';

/** Half of it is added each way. A change applies to sockets that are open too. */
export const lag = { roundTripMs: 0 };

/** One direction of a socket. Nothing overtakes, even when the lag is turned down. */
class DelayLine {
  readonly #waiting: { dueMs: number; act: () => void }[] = [];

  add(act: () => void): void {
    if (this.#waiting.push({ dueMs: performance.now() + lag.roundTripMs / 2, act }) === 1) this.#release();
  }

  #release(): void {
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      const waitMs = next.dueMs - performance.now();
      if (waitMs >= 1) {
        setTimeout(() => this.#release(), waitMs);
        return;
      }
      next.act();
      this.#waiting.shift();
    }
  }
}

export class LaggySocket implements WebSocketLike {
  readonly #socket: WebSocket;
  readonly #up = new DelayLine();
  readonly #down = new DelayLine();

  constructor(url: string) {
    this.#socket = new WebSocket(url);
  }

  get binaryType(): BinaryType {
    return this.#socket.binaryType;
  }

  set binaryType(type: BinaryType) {
    this.#socket.binaryType = type;
  }

  get bufferedAmount(): number {
    return this.#socket.bufferedAmount;
  }

  send(data: Uint8Array<ArrayBuffer>): void {
    const copy = data.slice();
    this.#up.add(() => this.#socket.readyState === WebSocket.OPEN && this.#socket.send(copy));
  }

  close(): void {
    this.#up.add(() => this.#socket.close());
  }

  addEventListener(type: string, listener: (event: MessageEvent) => void): void {
    this.#socket.addEventListener(type, (event) => this.#down.add(() => listener(event as MessageEvent)));
  }
}
