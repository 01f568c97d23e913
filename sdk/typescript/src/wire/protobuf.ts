// Protobuf's scalar types, for the generated codecs. It has only the types that the protocol uses, since a library's
// reader and writer would add two kilobytes to every game. Whatever cannot be read or written throws.
import { utf8, varint } from './bytes.js';

const VARINT_BYTES = 10;
const WireType = { varint: 0, fixed64: 1, delimited: 2, fixed32: 5 };
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** The codecs choose the names of its members. */
export class BinaryReader {
  pos = 0;
  readonly len: number;
  readonly #bytes: Uint8Array;
  readonly #view: DataView;

  constructor(bytes: Uint8Array) {
    this.len = bytes.length;
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Of a longer varint, such as a negative `int32`, this gives the low 32 bits. */
  uint32(): number {
    let value = 0;
    for (let index = 0; index < VARINT_BYTES; index++) {
      const byte = this.#view.getUint8(this.#advance(1));
      if (index < 5) value |= (byte & 127) << (7 * index);
      if (byte < 128) return value >>> 0;
    }
    throw new Error('a varint is too large');
  }

  int32(): number {
    return this.uint32() | 0;
  }

  sint32(): number {
    const value = this.uint32();
    return (value >>> 1) ^ -(value & 1);
  }

  uint64(): bigint {
    const start = this.pos;
    this.skip(WireType.varint);
    let value = 0n;
    for (let at = this.pos - 1; at >= start; at--) value = (value << 7n) | BigInt(this.#view.getUint8(at) & 127);
    return BigInt.asUintN(64, value);
  }

  sint64(): bigint {
    const value = this.uint64();
    return (value >> 1n) ^ -(value & 1n);
  }

  bool(): boolean {
    return this.uint64() !== 0n;
  }

  fixed32(): number {
    return this.#view.getUint32(this.#advance(4), true);
  }

  fixed64(): bigint {
    return this.#view.getBigUint64(this.#advance(8), true);
  }

  float(): number {
    return this.#view.getFloat32(this.#advance(4), true);
  }

  double(): number {
    return this.#view.getFloat64(this.#advance(8), true);
  }

  bytes(): Uint8Array {
    return this.#bytes.subarray(this.#advance(this.uint32()), this.pos);
  }

  string(): string {
    return decoder.decode(this.bytes());
  }

  /** Passes over a field that this client does not know. */
  skip(wireType: number): void {
    if (wireType === WireType.varint) this.uint32();
    else if (wireType === WireType.fixed64) this.#advance(8);
    else if (wireType === WireType.delimited) this.bytes();
    else if (wireType === WireType.fixed32) this.#advance(4);
    else throw new Error(`a field has the wire type ${wireType}`);
  }

  /** Returns where those bytes begin. */
  #advance(length: number): number {
    if (length > this.len - this.pos) throw new Error('a field is cut short');
    this.pos += length;
    return this.pos - length;
  }
}

/** The codecs check the range of each 64-bit integer before they pass it. */
export class BinaryWriter {
  readonly #bytes: number[] = [];
  /** Where each nested message begins that has yet to be joined. */
  readonly #forks: number[] = [];

  uint32(value: number): this {
    check(value >>> 0 === value, value, 'uint32');
    return this.#append(varint(value));
  }

  int32(value: number): this {
    check((value | 0) === value, value, 'int32');
    return this.uint64(BigInt.asUintN(64, BigInt(value)));
  }

  sint32(value: number): this {
    check((value | 0) === value, value, 'int32');
    return this.sint64(BigInt(value));
  }

  uint64(value: bigint): this {
    let rest = value;
    for (; rest > 127n; rest >>= 7n) this.#bytes.push(Number(rest & 127n) | 128);
    return this.#append([Number(rest)]);
  }

  sint64(value: bigint): this {
    return this.uint64((value << 1n) ^ (value >> 63n));
  }

  bool(value: boolean): this {
    return this.#append([value ? 1 : 0]);
  }

  fixed32(value: number): this {
    check(value >>> 0 === value, value, 'uint32');
    return this.#fixed(4, (view) => view.setUint32(0, value, true));
  }

  fixed64(value: bigint): this {
    return this.#fixed(8, (view) => view.setBigUint64(0, value, true));
  }

  float(value: number): this {
    check(typeof value === 'number' && Number.isFinite(value) === Number.isFinite(Math.fround(value)), value, 'float');
    return this.#fixed(4, (view) => view.setFloat32(0, value, true));
  }

  double(value: number): this {
    return this.#fixed(8, (view) => view.setFloat64(0, value, true));
  }

  bytes(value: Uint8Array): this {
    return this.uint32(value.byteLength).#append(value);
  }

  string(value: string): this {
    return this.bytes(utf8(value));
  }

  /** Begins a nested message, whose length `join` puts before it. */
  fork(): this {
    this.#forks.push(this.#bytes.length);
    return this;
  }

  join(): this {
    const start = this.#forks.pop() ?? 0;
    this.#bytes.splice(start, 0, ...varint(this.#bytes.length - start));
    return this;
  }

  finish(): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.#bytes);
  }

  #fixed(length: number, set: (view: DataView) => void): this {
    const bytes = new Uint8Array(length);
    set(new DataView(bytes.buffer));
    return this.#append(bytes);
  }

  #append(bytes: Iterable<number>): this {
    for (const byte of bytes) this.#bytes.push(byte);
    return this;
  }
}

function check(fits: boolean, value: unknown, type: string): void {
  if (!fits) throw new RangeError(`the ${typeof value} ${value} is no ${type}`);
}
