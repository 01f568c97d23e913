// Sockets and a clock that a test drives by hand, and the server's messages.
import assert from 'node:assert/strict';
import type { TestContext } from 'node:test';
import {
  type ArenaEvent,
  type FrameEvent,
  type Pause,
  pauseDecode,
  type RoomRecord,
  type RoomStatus,
  type Roster,
  roomRecordEncode,
  roomStatusDecode,
  roomStatusEncode,
  rosterDecode,
  seatStatusDecode,
} from '../dist/generated/tickshard/v1/room.js';
import { type FieldSchema, FieldType, type Patch } from '../dist/generated/tickshard/v1/state.js';
import {
  clientBatchDecode,
  type Placed,
  placedDecode,
  serverBatchEncode,
} from '../dist/generated/tickshard/v1/stream.js';
import type { WebSocketLike } from '../dist/index.js';
import { concat, delimited, NO_BYTES, Reader, varint } from '../dist/wire/bytes.js';
import type { Incoming, Outgoing } from '../dist/wire/stream.js';
import { BIG_ID, vectors } from './common.js';

/** For seat 2. */
export const TOKEN = vectors.seat_token ?? '';

export class FakeSocket implements WebSocketLike {
  binaryType = '';
  bufferedAmount = 0;
  closed = false;
  readonly sent: Outgoing[] = [];
  readonly #listeners = new Map<string, (event: never) => void>();

  constructor(readonly url: string) {}

  addEventListener(type: string, listener: (event: never) => void): void {
    this.#listeners.set(type, listener);
  }

  send(data: Uint8Array): void {
    const reader = new Reader(data.subarray(this.sent.length ? 0 : 4));
    for (const { body } of clientBatchDecode(reader.delimited()).messages) if (body) this.sent.push(body);
  }

  close(): void {
    this.closed = true;
  }

  fire(type: 'open' | 'close' | 'message', data?: unknown): this {
    this.#listeners.get(type)?.({ data } as never);
    return this;
  }

  giveBytes(bytes: Uint8Array): this {
    return this.fire('message', bytes.slice().buffer);
  }

  give(...messages: Incoming[]): this {
    return this.giveBytes(batch(...messages));
  }

  /** Opens, and challenges with bytes that are all `fill`. */
  challenge(fill = 1): this {
    return this.fire('open').give({ $case: 'challenge', value: new Uint8Array(32).fill(fill) });
  }

  all<Case extends Outgoing['$case']>(wanted: Case) {
    type Value = Extract<Outgoing, { $case: Case }>['value'];
    return this.sent.filter(({ $case }) => $case === wanted).map(({ value }) => value as Value);
  }

  packets() {
    return this.all('packet').map((bytes) => {
      assert(bytes.length <= 1152);
      const reader = new Reader(bytes);
      const [flags, acknowledged] = [reader.u8(), reader.varint()];
      const status = seatStatusDecode(flags & 64 ? reader.delimited() : NO_BYTES);
      const [offset, chunk] = reader.done ? [undefined, NO_BYTES] : [reader.varint(), reader.delimited()];
      return { acknowledged, status, offset, chunk };
    });
  }
}

/** Replaces the clock and the timers until the test ends. */
export function fakeWorld(t: TestContext) {
  const real = { setInterval, clearInterval };
  const timers = new Set<() => void>();
  const sockets: FakeSocket[] = [];
  let now = 1000;
  performance.now = () => now;
  Object.assign(globalThis, {
    setInterval: (beat: () => void) => timers.add(beat) && beat,
    clearInterval: (beat: () => void) => timers.delete(beat),
  });
  t.after(() => {
    Object.assign(globalThis, real);
    Reflect.deleteProperty(performance, 'now');
  });
  return {
    sockets,
    timers,
    WebSocket: class extends FakeSocket {
      constructor(url: string) {
        super(url);
        sockets.push(this);
      }
    },
    get socket(): FakeSocket {
      return sockets.at(-1) ?? assert.fail('nothing has connected');
    },
    /** Time passes with timers stopped. */
    sleep(ms: number): void {
      now += ms;
    },
    run(ms: number): void {
      for (let passed = 0; passed < ms; passed += 25) {
        now += 25;
        for (const beat of [...timers]) beat();
      }
    },
  };
}

export function batch(...messages: Incoming[]): Uint8Array {
  return batchAt(1, ...messages);
}

export function batchAt(tick: number, ...messages: Incoming[]): Uint8Array {
  return delimited(serverBatchEncode({ messages: messages.map((body) => ({ body })), tick: BigInt(tick) }).finish());
}

export function placed(fields: Partial<Placed> = {}): Incoming {
  const value = { ...placedDecode(NO_BYTES), player: BIG_ID, map: 1, visit: 1, resumeToken: 'again', ...fields };
  return { $case: 'placed', value };
}

export const zigzag = (value: number): number[] => varint(((value << 1) ^ (value >> 31)) >>> 0);

export const move = (entity: number, x: number): Uint8Array => concat(varint(entity), [0, 0], zigzag(x), [0]);

export function appear(entity: number, player: bigint): Incoming {
  return {
    $case: 'appear',
    value: { id: player, profile: undefined, motion: move(entity, 0), entered: true, npc: false },
  };
}

type Body = RoomRecord['body'];

export function roster(arena = false, fields: Partial<Roster> = {}): Body {
  const seats = [0, 1, 2].map((side) => ({ zone: 1, player: BIG_ID + BigInt(side), side }));
  const setup = {
    rules: 'a',
    rulesVersion: '1',
    rewindMs: 0,
    claimWindowMs: 0,
    attackerFirst: false,
    seed: 0n,
    map: '',
  };
  const rest = { frameHz: 20, seats, checkEvery: 30, monsterGroups: 5, awayFrames: 150, ...fields };
  return { $case: 'roster', value: { ...rosterDecode(NO_BYTES), ...rest, arena: arena ? setup : undefined } };
}

export function frame(inputs: ArrayLike<number> = [], ...events: FrameEvent['body'][]): Body {
  return { $case: 'frame', value: { seed: 7, inputs: concat(inputs), events: events.map((body) => ({ body })) } };
}

/** Player 100 + `seat` gets that seat, on side 1. */
export function seating(seat: number, data = '', takesOver = false) {
  const player = { zone: 1, player: 100n + BigInt(seat), side: 1 };
  return { $case: 'seating', value: { seat, player, data, takesOver, account: '' } } as const;
}

export const seatData = (seat: number, data: string): Body => ({
  $case: 'seatData',
  value: { seat, data, account: '' },
});

export const pause = (fields: Partial<Pause>): Body => ({
  $case: 'pause',
  value: { ...pauseDecode(NO_BYTES), ...fields },
});

export const arenaEvent = (body: ArenaEvent['body'], tick = 1): Body => ({
  $case: 'arenaEvent',
  value: { tick, number: 0n, body },
});

export function field(name: string, type: keyof typeof FieldType, rest: Partial<FieldSchema> = {}): FieldSchema {
  return { name, type: FieldType[type], access: 0, stepsPerUnit: 1, interpolated: false, ...rest };
}

/** For seat 2 of side 2, with the fields of each kind. */
export function schema(kinds: Record<number, FieldSchema[]>): Body {
  const list = Object.entries(kinds).map(([kind, fields]) => ({ kind: Number(kind), fields }));
  return arenaEvent({ $case: 'schema', value: { kinds: list, seat: 2, side: 2 } });
}

/** `patches` are by the index of their field. */
export function changes(entity: number, kind: number, patches: Record<number, Patch>, fromEmpty = false): Body {
  const fields = Object.entries(patches).map(([index, patch]) => ({ field: Number(index), patch, fromEmpty }));
  return arenaEvent({ $case: 'changes', value: { entity, kind, fields } });
}

export const textPatch = (value: string): Patch => ({ body: { $case: 'text', value } });

export function splice(keep: number, remove: number, ...insert: Patch[]): Patch {
  return { body: { $case: 'list', value: { splices: [{ keep, remove, insert }] } } };
}

export function logOf(...records: Body[]): Uint8Array {
  return concat(...records.map((body) => delimited(roomRecordEncode({ body }).finish())));
}

export function packet(
  offset: number,
  chunk: Uint8Array,
  acknowledged = 0,
  fields: Partial<RoomStatus> = {},
): Incoming {
  const status = delimited(roomStatusEncode({ ...roomStatusDecode(NO_BYTES), ...fields }).finish());
  return { $case: 'packet', value: concat([64], varint(acknowledged), status, varint(offset), delimited(chunk)) };
}

/** Writes a room's log, a packet at a time. */
export class FakeRoom {
  offset = 0;
  acknowledged = 0;

  packet(records: Body[], status: Partial<RoomStatus> = {}): Incoming {
    const chunk = logOf(...records);
    this.offset += chunk.length;
    return packet(this.offset - chunk.length, chunk, this.acknowledged, status);
  }
}

interface SnapshotParts {
  era?: number;
  hasFields?: boolean;
  inView?: number;
  commands?: number;
  epoch?: number;
  removed?: number[];
  updates?: [id: number, age: number, slots: Record<number, number>][];
}

/** Complete, with entity 1 as the seat's own and by default two in view. */
export function snapshot(tick: number, parts: SnapshotParts = {}): Partial<RoomStatus> {
  const { era = 0, hasFields = false, inView = 2, commands = 0, epoch = 0, removed = [], updates = [] } = parts;
  const numbers = [tick, era, hasFields ? 3 : 1, 0, commands, 1, epoch, inView, removed.length, ...removed].flatMap(
    varint,
  );
  for (const [id, age, slots] of updates) {
    const mask = Object.keys(slots).reduce((sum, slot) => sum + 2 ** Number(slot), 0);
    numbers.push(...[id, age, mask].flatMap(varint), ...Object.values(slots).flatMap(zigzag));
  }
  return { snapshot: concat(numbers) };
}
