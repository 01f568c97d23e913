// The game's messages, each kept until the server says what became of it.
import type { Post } from '../generated/tickshard/v1/stream.js';
import type { Audience } from './types.js';

export interface Sent {
  post: Post;
  to: Audience;
}

/** A resume sends all of them again at once, which has to fit the burst that a server allows. */
const MOST_POSTS = 1000;
const MOST_BYTES = 128 * 1024;

export class Outbox {
  /** By number, in the order in which they were sent. */
  readonly #sent = new Map<bigint, Sent>();
  #bytes = 0;
  #lastNumber = 0n;

  get isFull(): boolean {
    return this.#sent.size >= MOST_POSTS || this.#bytes >= MOST_BYTES;
  }

  get nextNumber(): bigint {
    return this.#lastNumber + 1n;
  }

  /** Its post has the `nextNumber`. */
  keep(sent: Sent): void {
    this.#lastNumber = sent.post.number;
    this.#sent.set(sent.post.number, sent);
    this.#bytes += sent.post.data.length;
  }

  /** Forgets a post whose receipt has come. There is none if an earlier page sent it. */
  settle(number: bigint): Sent | undefined {
    const sent = this.#sent.get(number);
    this.#sent.delete(number);
    this.#bytes -= sent?.post.data.length ?? 0;
    return sent;
  }

  /** Takes out the posts after this number, and counts on from it. */
  rewind(lastNumber: bigint): Sent[] {
    this.#lastNumber = lastNumber;
    return [...this.#sent.keys()].flatMap((number) => (number > lastNumber && this.settle(number)) || []);
  }
}
