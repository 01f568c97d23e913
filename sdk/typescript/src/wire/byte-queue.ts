// Bytes that are added at one end and taken from the other. Its owner bounds it.
import { atMost } from '../limits.js';
import { Reader } from './bytes.js';

export class ByteQueue {
  #buffer = new Uint8Array(0);
  #start = 0;
  #end = 0;

  get length(): number {
    return this.#end - this.#start;
  }

  /** Valid until the next `push`. */
  get bytes(): Uint8Array {
    return this.#buffer.subarray(this.#start, this.#end);
  }

  push(bytes: Uint8Array): void {
    if (this.#end + bytes.length > this.#buffer.length) {
      const kept = this.bytes;
      this.#buffer = new Uint8Array(Math.max(4096, 2 * (kept.length + bytes.length)));
      this.#buffer.set(kept);
      this.#start = 0;
      this.#end = kept.length;
    }
    this.#buffer.set(bytes, this.#end);
    this.#end += bytes.length;
  }

  drop(length: number): void {
    this.#start += length;
  }

  /** Takes a copy of the first delimited message, if all of it is here. */
  takeDelimited(maxBytes: number): Uint8Array | undefined {
    const bytes = this.bytes;
    if (bytes.length < 9 && bytes.every((byte) => byte > 127)) return undefined;
    const reader = new Reader(bytes);
    const length = reader.varint();
    atMost("a record's size in bytes", length, maxBytes);
    if (reader.at + length > bytes.length) return undefined;
    const message = reader.take(length).slice();
    this.drop(reader.at);
    return message;
  }
}
