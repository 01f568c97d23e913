// The protocol's primitives: varints, zigzags and delimited messages. Whatever cannot be read throws.
import { atMost } from '../limits.js';

export const NO_BYTES: Uint8Array = new Uint8Array(0);

const VARINT_BYTES = 9;

export class Reader {
  readonly #bytes: Uint8Array;
  #at = 0;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  /** How many bytes have been read. */
  get at(): number {
    return this.#at;
  }

  get done(): boolean {
    return this.#at === this.#bytes.length;
  }

  u8(): number {
    const byte = this.#bytes[this.#at];
    if (byte === undefined) throw new Error('a field is cut short');
    this.#at++;
    return byte;
  }

  u16(): number {
    return this.u8() | (this.u8() << 8);
  }

  u32(): number {
    return (this.u16() | (this.u16() << 16)) >>> 0;
  }

  /** No count or offset comes near 2^53, so one that a number cannot hold is refused. */
  varint(): number {
    let value = 0;
    for (let index = 0, scale = 1; index < VARINT_BYTES; index++, scale *= 128) {
      const byte = this.u8();
      value += (byte & 127) * scale;
      if (byte < 128 && value <= Number.MAX_SAFE_INTEGER) return value;
      if (byte < 128) break;
    }
    throw new Error('a varint is too large');
  }

  zigzag(): number {
    const value = this.varint();
    atMost('a zigzag', value, 0xffff_ffff);
    return (value >>> 1) ^ -(value & 1);
  }

  take(length: number): Uint8Array {
    if (length > this.#bytes.length - this.#at) throw new Error('a field is cut short');
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  delimited(): Uint8Array {
    return this.take(this.varint());
  }
}

export function varint(value: number): number[] {
  const bytes = [];
  let rest = value;
  for (; rest > 127; rest = Math.floor(rest / 128)) bytes.push((rest % 128) | 128);
  return [...bytes, rest];
}

export function concat(...parts: ArrayLike<number>[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export function delimited(message: Uint8Array): Uint8Array<ArrayBuffer> {
  return concat(varint(message.length), message);
}

export function utf8(text: string): Uint8Array {
  return new TextEncoder().encode(text);
}
