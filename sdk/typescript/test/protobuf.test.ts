// The SDK's own reader and writer, against those of Buf's library.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as buf from '@bufbuild/protobuf/wire';
import { BinaryReader, BinaryWriter } from '../dist/wire/protobuf.js';

const POWERS = Array.from({ length: 65 }, (_, bits) => 2n ** BigInt(bits));
const EDGES = POWERS.flatMap((power) => [power - 1n, power, -power, -power - 1n]);
const unsigned = (bits: number) => EDGES.filter((edge) => BigInt.asUintN(bits, edge) === edge);
const signed = (bits: number) => EDGES.filter((edge) => BigInt.asIntN(bits, edge) === edge);
const FLOATS = [0, -0, 1.5, -(2 ** 127), Infinity, Number.NaN];

const VALUES = {
  uint32: unsigned(32).map(Number),
  fixed32: unsigned(32).map(Number),
  int32: signed(32).map(Number),
  sint32: signed(32).map(Number),
  uint64: unsigned(64),
  fixed64: unsigned(64),
  sint64: signed(64),
  bool: [false, true],
  float: FLOATS,
  double: [...FLOATS, 0.1, 1e300],
  bytes: [0, 1, 127, 128, 70_000].map((length) => new Uint8Array(length).fill(200)),
  string: ['', 'plain', '\ufeffé😀', 'é'.repeat(64)],
};

for (const type of Object.keys(VALUES) as (keyof typeof VALUES)[]) {
  test(`${type} is written as the library writes it, is read back, and cannot be cut short`, () => {
    for (const value of VALUES[type]) {
      const bytes = new BinaryWriter()[type](value as never).finish();
      assert.deepEqual(bytes, new buf.BinaryWriter()[type](value as never).finish());
      const reader = new BinaryReader(Uint8Array.from([9, ...bytes]).subarray(1));
      assert.deepEqual([reader[type](), reader.pos], [value, bytes.length]);
      assert.throws(() => new BinaryReader(bytes.subarray(0, -1))[type](), /cut short/);
    }
  });
}

test('a nested message gets its length, however long that is', () => {
  for (const data of VALUES.bytes) {
    const [own, theirs] = [new BinaryWriter(), new buf.BinaryWriter()].map((writer) =>
      writer.uint32(10).fork().uint32(18).fork().bytes(data).join().fork().join().join().bool(true).finish(),
    );
    assert.deepEqual(own, theirs);
  }
});

test('a number that its type cannot hold throws', () => {
  const mistakes = { uint32: -1, fixed32: 2 ** 32, int32: 2 ** 31, sint32: -(2 ** 31) - 1, float: 1e39 };
  for (const type of Object.keys(mistakes) as (keyof typeof mistakes)[]) {
    for (const value of [mistakes[type], undefined, ...(type === 'float' ? [] : [0.5, Number.NaN])]) {
      assert.throws(() => new BinaryWriter()[type](value as number), RangeError);
    }
  }
});

test('a field of each wire type is skipped, and anything else throws', () => {
  const reader = new BinaryReader(new BinaryWriter().int32(-1).double(1).string('new').float(1).finish());
  for (const wireType of [0, 1, 2, 5]) reader.skip(wireType);
  assert.equal(reader.pos, reader.len);
  for (const wireType of [3, 4, 6, 7]) assert.throws(() => reader.skip(wireType), /wire type/);
  assert.throws(() => new BinaryReader(new Uint8Array(11).fill(128)).uint64(), /too large/);
});
