// The golden vectors, but for those of UDP.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { roomRecordDecode } from '../dist/generated/tickshard/v1/room.js';
import { patchDecode } from '../dist/generated/tickshard/v1/state.js';
import { serverBatchDecode } from '../dist/generated/tickshard/v1/stream.js';
import { NO_BYTES, Reader } from '../dist/wire/bytes.js';
import { readInputs } from '../dist/wire/inputs.js';
import { readMoves } from '../dist/wire/moves.js';
import { readPacket } from '../dist/wire/packet.js';
import { readReplay } from '../dist/wire/replay.js';
import { readSnapshot, SLOT, SLOTS } from '../dist/wire/snapshot.js';
import { writeBatch, writeOpening } from '../dist/wire/stream.js';
import { prove, readToken } from '../dist/wire/token.js';
import { patched, readRotation } from '../dist/wire/values.js';
import { BIG_ID, bytes, vector, vectors } from './common.js';

const batchOf = (name: string) => serverBatchDecode(new Reader(vector(name)).delimited());

test('every vector is tested here, or is for UDP', () => {
  const udp = ['hello', 'cookie', 'echo', 'refusal', 'key_up', 'key_down', 'sealed_down', 'sealed_up'];
  assert.deepEqual(
    Object.keys(vectors)
      .filter((name) => !udp.includes(name))
      .sort(),
    'field_patch inputs moves replay rotation seat_token server_batch snapshot stream_opening stream_packet stream_proof'.split(
      ' ',
    ),
  );
});

test('stream_opening', () => {
  const credential = { $case: 'development', value: { zone: 1, player: 42n } } as const;
  const opening = writeOpening({
    $case: 'login',
    value: { credential, scene: 0, line: 0, profile: undefined, noScene: false },
  });
  assert.deepEqual(opening, vector('stream_opening'));
});

test('moves', () => {
  const plain = { facingTenths: 0, stopped: false, speedHundredths: 0, path: [] };
  const path = [
    [500, 0, 0],
    [0, 0, -500],
  ];
  assert.deepEqual(readMoves(vector('moves')), [
    { ...plain, entity: 300, offset: [100, 0, -75], facingTenths: 2700 },
    { ...plain, entity: 1, offset: [-1, 250, 0], stopped: true },
    { ...plain, entity: 2, offset: [0, 0, 0], speedHundredths: 550, path },
  ]);
});

test('server_batch', () => {
  const messages = [{ body: { $case: 'moves', value: vector('moves') } }];
  assert.deepEqual(batchOf('server_batch'), { messages, tick: 1000n });
});

test('inputs', () => {
  assert.deepEqual(readInputs(vector('inputs')), [
    { sender: 0, actor: { seat: 0 }, kind: 7, data: bytes('ab') },
    { sender: 1, skipped: 'superseded' },
    { sender: 1, actor: { seat: 1 }, kind: 7, data: bytes('cd') },
    { sender: 63, actor: { seat: 63 }, kind: 300, data: bytes('') },
    { sender: 2, actor: { seat: 5 }, kind: 1, data: bytes('e') },
    { sender: 2, actor: { monster: 70 }, kind: 1, data: bytes('f') },
  ]);
});

test('snapshot', () => {
  const change = (slots: Record<number, number>) => new Int32Array(SLOTS).map((_, slot) => slots[slot] ?? 0);
  const { x, z, facing, fields, kind, owner, side } = SLOT;
  assert.deepEqual(readSnapshot(vector('snapshot')), {
    tick: 300,
    era: 0,
    complete: true,
    hasFields: false,
    roundTripMs: 80,
    commands: 290,
    own: 1,
    epoch: 0,
    inView: 2,
    removed: [9],
    updates: [
      { id: 1, age: 3, change: change({ [x]: -27, [fields + 1]: -15 }) },
      { id: 200, age: 0, change: change({ [x]: 100, [z]: -250, [facing]: 900, [kind]: 4, [owner]: 3, [side]: 2 }) },
    ],
  });
});

test('rotation', () => {
  const { x, y, z, w } = readRotation(new Reader(vector('rotation')).u32());
  // The largest component is made positive, which is the same rotation.
  assert.deepEqual(
    [x, y, z, w].map((part) => part.toFixed(2)),
    ['-0.10', '0.70', '-0.50', '-0.50'],
  );
});

test('field_patch', () => {
  const mapOf = (entries: Record<string, number[]>) => new Map(Object.entries(entries));
  const old = mapOf({ a: [0.1, 0.2, 0.3], b: [] });
  assert.deepEqual(patched(old, patchDecode(vector('field_patch')), 10), mapOf({ a: [0.1, -2.5, 0.3], c: [0.4] }));
  assert.deepEqual(old, mapOf({ a: [0.1, 0.2, 0.3], b: [] }));
});

test('seat_token and stream_proof', () => {
  const token = readToken(vectors.seat_token ?? '');
  const secret = new Uint8Array(32).fill(0x11);
  assert.deepEqual(token, {
    address: 'play.example.com:7400',
    shard: 3,
    room: BIG_ID,
    seat: 2,
    secret,
    otherHosts: [],
  });
  const proof = prove(token, new Uint8Array(32).fill(0x33), '1.4');
  // The vector is of revision 0.
  assert.deepEqual(writeBatch({ $case: 'proof', value: { ...proof, revision: 0 } }), vector('stream_proof'));
  assert.equal(proof.revision, 3);
});

test('stream_packet', () => {
  const body = batchOf('stream_packet').messages[0]?.body;
  assert(body?.$case === 'packet');
  const { acknowledged, status, chunks } = readPacket(body.value);
  assert.deepEqual([acknowledged, status.earlierInputs, chunks.length, chunks[0]?.offset], [0, 0n, 1, 0]);
  const roster = roomRecordDecode(new Reader(chunks[0]?.bytes ?? NO_BYTES).delimited()).body;
  assert(roster?.$case === 'roster');
  assert.deepEqual([roster.value.frameHz, roster.value.seats], [30, [{ zone: 1, player: 42n, side: 0 }]]);
});

test('replay', () => {
  const [roster, frame, end, ...rest] = [...readReplay(vector('replay'))].map(({ record }) => record.body);
  assert(roster?.$case === 'roster' && frame?.$case === 'frame' && end?.$case === 'end');
  assert.deepEqual([roster.value.checkEvery, frame.value.seed, end.value.reason, rest], [30, 7, 15, []]);
});
