// An arena's named fields, newcomers and spectators, against a scripted room.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { seatTokenEncode } from '../dist/generated/tickshard/v1/room.js';
import { FieldAccess, type Patch } from '../dist/generated/tickshard/v1/state.js';
import { ArenaClient, type Quaternion } from '../dist/index.js';
import { NO_BYTES } from '../dist/wire/bytes.js';
import { ROOM_KIND, SLOT } from '../dist/wire/snapshot.js';
import { readToken } from '../dist/wire/token.js';
import { arenaEvents, BIG_ID, bytes } from './common.js';
import {
  arenaEvent,
  changes,
  FakeRoom,
  fakeWorld,
  field,
  roster,
  schema,
  seating,
  snapshot,
  splice,
  TOKEN,
  textPatch,
} from './fake.js';

type Records = Parameters<FakeRoom['packet']>[0];
type Parts = Parameters<typeof snapshot>[1];

const HERO = 1;
const { kind, owner, side, fields: first, teleports } = SLOT;
const SYNCED = arenaEvent({ $case: 'synced', value: true });
const NAME_AND_HEALTH = schema({ [HERO]: [field('name', 'TEXT'), field('health', 'INT', { slot: 0 })] });

/** Joined at 20 Hz. `tick` gives the next snapshot, and `log` gives records in a packet with no status. */
function join(t: TestContext, token = TOKEN) {
  const world = fakeWorld(t);
  const client = ArenaClient.join(token, { WebSocket: world.WebSocket });
  const [seen, room] = [arenaEvents(client), new FakeRoom()];
  t.after(() => assert.deepEqual(seen.error, []));
  world.socket.challenge().give(room.packet([roster(true)]));
  let ticks = 0;
  return {
    world,
    client,
    seen,
    log: (...records: Records) => world.socket.give(room.packet(records)),
    tick(parts: Parts = {}): number {
      world.sleep(50);
      world.socket.give(room.packet([], snapshot(++ticks, { hasFields: true, inView: 1, ...parts })));
      return client.advance();
    },
    /** Takes the changes so far, each as its entity, field and value. */
    told: () => seen.changed.splice(0).map(Object.values),
    shown: (id: number) => client.entities().find((entity) => entity.id === id) ?? assert.fail(`${id} is not shown`),
  };
}

test('the schema, the changes and the snapshot can come in any order, and `arrived` waits for all', (t) => {
  for (const snapshotAt of [0, 1, 2]) {
    const { client, seen, log, tick, told } = join(t);
    const steps: (() => unknown)[] = [
      () => log(NAME_AND_HEALTH),
      () => log(changes(1, HERO, { 0: textPatch('Ada') }), SYNCED),
    ];
    steps.splice(snapshotAt, 0, () => tick({ updates: [[1, 0, { [first]: 7, [kind]: HERO }]] }));
    let atArrival: unknown[][] = [];
    client.on('arrived', () => (atArrival = told().sort()));
    for (const step of steps) {
      assert.equal(seen.arrived.length, 0);
      step();
    }
    assert.deepEqual(atArrival, [
      [1, 'health', 7],
      [1, 'name', 'Ada'],
    ]);
    assert.deepEqual([client.fieldNames(HERO), client.fieldNames(9)], [['name', 'health'], []]);
  }
});

test('each type is empty until it is set, and one that this client does not know is skipped', (t) => {
  const { client, log, tick, told } = join(t);
  const types = ['BOOL', 'INT', 'LONG', 'FLOAT', 'ROTATION', 'TEXT', 'BYTES', 'LIST', 'MAP'] as const;
  const known = types.map((type) => field(type, type, { stepsPerUnit: 4 }));
  log(schema({ [HERO]: [...known, field('new', 'INT', { type: 99 as never })] }));
  tick({ updates: [[1, 0, { [kind]: HERO }]] });
  const values = () => [...types, 'new', 'undeclared'].map((name) => client.field(client.own ?? assert.fail(), name));
  const empty = [false, 0, 0n, 0, { x: 0, y: 0, z: 0, w: 1 }, '', NO_BYTES, [], new Map()];
  assert.deepEqual([values(), told()], [[...empty, undefined, undefined], []]);

  const put = new Map([
    ['z', textPatch('last')],
    ['__proto__', splice(0, 0, textPatch('deep'))],
  ]);
  const bodies: Patch['body'][] = [
    { $case: 'flag', value: true },
    { $case: 'int', value: -3 },
    { $case: 'long', value: -BIG_ID },
    { $case: 'steps', value: -5 },
    { $case: 'rotation', value: 3 * 2 ** 30 },
    { $case: 'text', value: 'é' },
    { $case: 'data', value: bytes('ab') },
    splice(0, 0, textPatch('a')).body,
    { $case: 'map', value: { put, remove: [] } },
    undefined,
  ];
  log(
    changes(
      1,
      HERO,
      bodies.map((body) => ({ body })),
    ),
  );
  const map = new Map<string, unknown>([
    ['__proto__', ['deep']],
    ['z', 'last'],
  ]);
  const set = [true, -3, -BIG_ID, -1.25, { x: 0, y: 0, z: 1, w: 0 }, 'é', bytes('ab'), ['a'], map];
  assert.deepEqual(values(), [...set, undefined, undefined]);
  assert.deepEqual([...(values()[8] as typeof map).keys()], [...map.keys()]);
  assert.deepEqual(
    told(),
    types.map((name, index) => [1, name, set[index]]),
  );
});

test('a list is patched from its last value or from empty, and two changes in a packet are told as one', (t) => {
  const { log, tick, told } = join(t);
  const [a, b, c] = [textPatch('a'), textPatch('b'), textPatch('c')];
  log(schema({ [HERO]: [field('bag', 'LIST')] }));
  tick({ updates: [[1, 0, { [kind]: HERO }]] });
  log(changes(1, HERO, [splice(0, 0, a, b)]), changes(1, HERO, [splice(2, 0, c)]));
  const splices = [
    { keep: 0, remove: 1, insert: [] },
    { keep: 1, remove: 0, insert: [a, a] },
  ];
  log(changes(1, HERO, [{ body: { $case: 'list', value: { splices } } }]));
  log(changes(1, HERO, [splice(0, 0, b)], true));
  assert.deepEqual(
    told().map(([, , bag]) => bag.join('')),
    ['abc', 'baac', 'b'],
  );
});

test('a field that is private to others is undefined', (t) => {
  const { client, log, tick } = join(t);
  const mana = field('mana', 'INT', { slot: 0, access: FieldAccess.SIDE });
  log(schema({ [HERO]: [mana, field('bag', 'LIST', { access: FieldAccess.OWNER })] }));
  tick({
    updates: [
      [1, 0, { [kind]: HERO, [owner]: 3 }],
      [2, 0, { [kind]: HERO, [owner]: 1, [side]: 3 }],
      [3, 0, { [kind]: HERO, [owner]: 2, [side]: 1 }],
    ],
  });
  const read = (id: number) => ['mana', 'bag'].map((name) => client.field(client.latest(id) ?? assert.fail(), name));
  assert.deepEqual([1, 2, 3].map(read), [
    [0, []],
    [0, undefined],
    [undefined, undefined],
  ]);
});

test('a float and a rotation are interpolated if they say so, the short way, and not across a teleport', (t) => {
  const { world, client, log, tick, shown } = join(t);
  const torch = field('torch', 'FLOAT', { slot: 0, stepsPerUnit: 10, interpolated: true });
  const look = field('look', 'ROTATION', { slot: 2, interpolated: true });
  log(schema({ [HERO]: [torch, field('fuel', 'FLOAT', { slot: 1, stepsPerUnit: 10 }), look], [ROOM_KIND]: [torch] }));
  // These are 260° and 280° about y. In one y is the largest and in the other w, so their signs differ.
  const steps = Math.round(-Math.cos((50 * Math.PI) / 180) * 511 * Math.SQRT2) & 0x3ff;
  const [from, to] = [(2 << 30) | steps, steps << 10];
  const halfOn = () => {
    world.sleep(25);
    client.advance();
    world.sleep(-25);
    return ['torch', 'fuel'].map((name) => client.field(shown(1), name));
  };
  tick({
    updates: [
      [1, 0, { [first + 2]: from, [kind]: HERO }],
      [2, 0, { [kind]: -1 }],
    ],
  });
  tick({
    updates: [
      [1, 1, { [first]: 10, [first + 1]: 10, [first + 2]: to - from }],
      [2, 1, { [first]: 40 }],
    ],
  });
  tick({ updates: [[1, 1, { [first]: 10, [teleports]: 1 }]] });
  assert.deepEqual([halfOn(), client.roomField('torch')], [[0.5, 0], 2]);
  const { y, w } = client.field(shown(1), 'look') as Quaternion;
  assert.deepEqual([y.toFixed(3), w.toFixed(3)], ['0.707', '-0.707']);
  tick();
  assert.deepEqual([halfOn(), client.field(client.own ?? assert.fail(), 'torch')], [[1, 1], 2]);
});

test("the room's fields come from its three holders, which are never shown", (t) => {
  const { client, seen, log, tick, told } = join(t);
  const all = Object.values(FieldAccess).map((access) => field(`of${access}`, 'INT', { slot: access, access }));
  log(schema({ [ROOM_KIND]: [...all, field('map', 'TEXT')] }), changes(2, ROOM_KIND, { 3: textPatch('cave') }), SYNCED);
  assert.equal(client.roomField('map'), undefined);
  tick({
    inView: 4,
    updates: [
      [1, 0, { [kind]: HERO }],
      [2, 0, { [first]: 10, [kind]: -1 }],
      [3, 0, { [first + 1]: 11, [kind]: -1, [side]: 3 }],
      [4, 0, { [first + 2]: 12, [kind]: -1, [owner]: 3, [side]: 3 }],
    ],
  });
  const expected = { of0: 10, map: 'cave', of1: 11, of2: 12 };
  assert.deepEqual(
    told(),
    Object.entries(expected).map((change) => [undefined, ...change]),
  );
  assert.deepEqual(
    Object.keys(expected).map((name) => client.roomField(name)),
    Object.values(expected),
  );
  for (let count = 0; count < 3; count++) tick();
  assert.deepEqual([client.entities().map(({ id }) => id), client.latest(2), seen.arrived.length], [[1], undefined, 1]);
});

test("in a room without named fields, an entity of the holders' kind is shown", (t) => {
  const { client, seen, tick } = join(t);
  tick({ hasFields: false, updates: [[1, 0, { [kind]: -1 }]] });
  for (let count = 0; count < 2; count++) tick({ hasFields: false });
  assert.deepEqual([client.entities()[0]?.kind, client.own?.kind, seen.arrived.length], [ROOM_KIND, ROOM_KIND, 1]);
});

test('one who leaves the view keeps its fields while it is drawn, and comes back with none', (t) => {
  const { client, log, tick, told, shown } = join(t);
  log(schema({ [HERO]: [field('name', 'TEXT'), field('bag', 'LIST')] }));
  log(changes(2, HERO, [textPatch('Ben'), splice(0, 0, textPatch('axe'))]));
  tick({ updates: [[2, 0, { [kind]: HERO }]] });
  tick();
  log(arenaEvent({ $case: 'forget', value: 2 }, 3));
  tick({ removed: [2] });
  assert.deepEqual([client.field(shown(2), 'name'), told().length], ['Ben', 2]);

  tick({ updates: [[2, 0, { [kind]: HERO }]] });
  const read = () => ['name', 'bag'].map((name) => client.field(client.latest(2) ?? assert.fail(), name));
  assert.deepEqual([read(), told()], [['', []], []]);
  log(changes(2, HERO, { 1: splice(0, 0, textPatch('bow')) }));
  assert.deepEqual([read(), told()], [['', ['bow']], [[2, 'bag', ['bow']]]]);
});

test("a newcomer's seat is known from its seating on", (t) => {
  const { seen, log } = join(t);
  const joining = arenaEvent({ $case: 'presence', value: { seat: 3, presence: 6 } });
  log(arenaEvent(seating(3)), joining, arenaEvent(seating(0, '', true)));
  assert.deepEqual(seen.seated, [
    { seat: 3, zone: 1, player: 103n, side: 1, takesOver: false },
    { seat: 0, zone: 1, player: 100n, side: 1, takesOver: true },
  ]);
  assert.deepEqual([seen.presence, seen.joined[0]?.seats.length], [[{ seat: 3, presence: 'joining' }], 3]);
});

test('a spectator acknowledges snapshots, and sends nothing else', (t) => {
  const token = Buffer.from(seatTokenEncode({ ...readToken(TOKEN), seat: 1024 }).finish()).toString('base64url');
  const { world, client, seen, tick } = join(t, token);
  client.ready();
  const due = [tick({ epoch: 1, updates: [[1, 0, {}]] }), tick({ epoch: 1 }), tick({ epoch: 1 })];
  assert.deepEqual([due, client.sendCommand(NO_BYTES), client.seat], [[0, 0, 0], undefined, undefined]);
  assert.deepEqual([client.own?.id, seen.corrected], [1, []]);
  const packets = world.socket.packets();
  assert.deepEqual([packets.at(-1)?.status.framesRun, packets.filter(({ chunk }) => chunk.length)], [3, []]);
});
