import { type Arena, defineArena, defineKind, type Entity, field, refuse } from 'tickshard';
import { ArenaTrial, assert, test } from 'tickshard/test';

const Hero = defineKind(1, {
  alive: field.bool(),
  health: field.int().forOwner(),
  gold: field.long(),
  mana: field.float().precision(0.1).interpolated().forSide(),
  look: field.rotation(),
  name: field.text(),
  key: field.bytes(),
  bag: field.list(field.text()),
  stats: field.map(field.list(field.float())),
  flags: field.numbered(3),
});
const Thing = defineKind(2);
const ORIGIN = { x: 0, z: 0 };

/** Rules with a hero for each seat, which note each callback that they get. */
const noting = defineArena({
  kinds: [Hero, Thing],
  fields: { round: field.int(), score: field.int().forSide(), hand: field.text().forOwner() },
  start(arena) {
    const heroes = arena.seats.map((seat) => {
      const hero = arena.spawn(Hero, { x: 10 * seat + 0.5, z: 0.5 }, { owner: seat, shape: { sphere: 0.5 } });
      arena.control(seat, hero);
      return hero;
    });
    return { heroes, notes: [] as unknown[] };
  },
  command(arena, { heroes, notes }, command) {
    const hero = heroes[command.seat];
    if (command.json() === 'shoot')
      notes.push(arena.shoot(command.act(hero), hero.position, { x: 99, z: 0.5 })?.entity);
    else if (command.json() === 'claim') arena.claim(command.act(hero), arena.entities(Thing)[0], 99);
    else notes.push([command.number, command.text(), command.json()]);
  },
  presence: (_, { notes }, seat, presence) => void notes.push([seat, presence]),
  admit(arena, _, newcomer) {
    assert.throws(() => arena.spawn(Thing, ORIGIN), 'cannot be called here');
    return newcomer.data?.banned ? refuse('banned') : undefined;
  },
  joined: (arena, { notes }, seat, replaced) => void notes.push([arena.player(seat).side, replaced?.id]),
  ending: (arena, _, reason) => arena.finish({ z: reason, a: 1n }),
  arrived: (_, { notes }, entity) => void notes.push(['arrived', entity.position]),
  unreachable: (_, { notes }) => void notes.push('unreachable'),
  pathFound: (_, { notes }, token, path) => void notes.push([token, path?.at(-1)]),
  impact: (_, { notes }, bullet, shooter, hit) => void notes.push([bullet.is(Thing), shooter, hit.entity]),
  claimed: (_, { notes }, __, winner) => void notes.push(winner),
  stored: (_, { notes }, event) => void notes.push(event),
  notStored: (_, { notes }, __, error) => void notes.push(error.reason),
  answered: (_, { notes }, question, answer) => void notes.push([question.kind, answer.data ?? answer.error?.reason]),
  called: (_, __, kind, data) => (kind === 'echo' ? data : refuse('unknown')),
  settingsChanged: (arena, { notes }) => void notes.push(arena.settings.damage),
});

function duel() {
  const trial = new ArenaTrial(noting, { seats: [{ side: 0 }, { side: 1 }] });
  trial.tick();
  return { trial, arena: trial.arena, heroes: trial.state.heroes, notes: trial.state.notes };
}

test('a field of each type is empty at first, and keeps what it is set to', () => {
  const { arena, heroes } = duel();
  const read = (hero: (typeof heroes)[0]) => {
    const { alive, health, gold, mana, look, name, key, bag, stats, flags } = hero;
    return [alive, health, gold, mana, look.w, name, [...key], bag, stats, flags];
  };
  assert.equal(read(heroes[0]), [false, 0, 0n, 0, 1, '', [], [], {}, 0]);
  const look = { x: 0, y: 1, z: 0, w: 0 };
  Object.assign(heroes[0], { alive: true, health: -3, gold: -(2n ** 62n), mana: 0.26, look, name: 'Åda 🗡', flags: 9 });
  Object.assign(heroes[0], { key: Uint8Array.of(1, 2, 3).subarray(1), bag: ['axe'], stats: { speed: [1.234] } });
  assert.equal(read(heroes[0]), [true, -3, -(2n ** 62n), 0.3, 0, 'Åda 🗡', [2, 3], ['axe'], { speed: [1.23] }, 9]);

  arena.fields.round = 2;
  arena.sideFields(1).score = 5;
  arena.seatFields(0).hand = 'ace';
  const [scores, hands] = [
    [0, 1].map((side) => arena.sideFields(side).score),
    arena.seats.map((seat) => arena.seatFields(seat).hand),
  ];
  assert.equal([arena.fields.round, scores, hands], [2, [0, 5], ['ace', '']]);
});

test('NaN, a wrong type and a stale handle each throw an error that can be read, and change nothing', () => {
  const { arena, heroes } = duel();
  const [hero, gone] = heroes;
  gone.despawn();
  const loose = (value: unknown) => value as never;
  const ring: Record<string, unknown> = {};
  ring.ring = ring;
  const mistakes: [() => unknown, string][] = [
    [() => hero.moveTo({ x: Number.NaN, z: 0 }), 'moveTo: `position`: `x`: expected a finite number, not NaN'],
    [() => hero.moveTo(loose([1, 2, 3])), 'expected an object, not an array'],
    [() => hero.moveTo({ x: 1e300, z: 0 }), 'expected a finite number, not 1e300'],
    [() => (hero.facing = 1 / 0), 'not Infinity'],
    [() => (hero.health = 1.5), '`health`: expected a whole number'],
    [() => (hero.health = loose('3')), "not the text '3'"],
    [() => (hero.name = 'x'.repeat(70_000)), 'the limit is 65536'],
    [() => (hero.bag as string[]).push('axe'), 'TypeError'],
    [() => Object.assign(hero, { helth: 1 }), 'TypeError'],
    [() => Object.assign(hero.position, { x: 1 }), 'TypeError'],
    [() => gone.position, 'entity 7 is gone'],
    [() => (gone.health = 1), 'is gone'],
    [() => hero.chase(gone, 1, 1), 'is gone'],
    [() => arena.control(0, loose(undefined)), 'expected an entity, not undefined'],
    [() => arena.player(2), 'there is no seat 2'],
    [() => arena.spawn(defineKind(3), ORIGIN), '`kinds`'],
    [() => arena.spawn(Thing, ORIGIN, loose({ ownr: 0 })), 'there is no option `ownr`'],
    [() => arena.spawn(Thing, ORIGIN, { relevance: loose('far') }), "expected 'near' or"],
    [() => arena.tell('all', 1, 'x'.repeat(5000)), 'the limit is 4096'],
    [() => arena.finish({ score: Number.NaN }), 'expected JSON, not NaN'],
    [() => arena.finish({ scores: new Map() }), 'a Map'],
    [() => arena.finish(ring), 'contains itself'],
    [() => arena.after(1, () => {}), 'declared at the top of a file'],
    [() => arena.emit('', 'key'), '1 to 200 bytes'],
    [() => arena.setMap('rooms'), 'before any spawn'],
  ];
  for (const [mistake, expected] of mistakes) assert.throws(mistake, expected);
  assert.equal(
    [hero.position, hero.health, gone.exists, arena.entities()],
    [{ x: 0.5, y: 0, z: 0.5 }, 0, false, [hero]],
  );
});

test('a shot is judged by what its client saw, and a bullet and a claim come back as callbacks', () => {
  const { trial, arena, heroes, notes } = duel();
  trial.advance(0.3);
  heroes[1].teleport({ x: 10, z: 9 });
  trial.advance(0.1);
  trial.command(0, 'shoot');
  trial.command(0, 'shoot', 0.2);
  trial.tick();
  assert(notes[0] === undefined && notes[1] === heroes[1]);

  arena.launch(heroes[0], arena.spawn(Thing, { x: 10, z: 0 }), { x: 0, z: 30 }, 1);
  trial.advance(1);
  assert.equal(notes[2], [true, heroes[0], heroes[1]]);

  arena.spawn(Thing, { x: 5, z: 5 });
  trial.advance(0.3);
  trial.command(0, 'claim');
  trial.command(1, 'claim', 0.05);
  trial.advance(0.3);
  assert(notes[3] === heroes[1]);
});

test('seats come and go, commands may be any bytes, and the last word is the result', () => {
  const { trial, arena, heroes, notes } = duel();
  assert.throws(() => trial.join({ data: { banned: true } }), 'banned');
  assert.equal([trial.join({ side: 4 }), trial.join({ replaces: 0 })], [2, 0]);
  trial.setPresence(1, 'dropped');
  trial.command(0, Uint8Array.of(0xff));
  trial.tick();
  assert.equal(notes, [
    [4, undefined],
    [0, 1n],
    [1, 'dropped'],
    [0, '\ufffd', undefined],
  ]);

  arena.tell({ side: 4 }, 1, { hello: 'side' });
  arena.tell({ seeing: heroes[1] }, 2);
  const heard = [2, 0].map((seat) => trial.events(seat).map((event) => [event.kind, event.json()]));
  assert.equal(heard, [[[1, { hello: 'side' }]], [[2, undefined]]]);
  arena.setResultData([1]);
  trial.end('time_limit');
  assert.equal(
    [Object.entries(trial.result), trial.resultData],
    [
      [
        ['a', '1'],
        ['z', 'time_limit'],
      ],
      [1],
    ],
  );
});

test('entities find their way over a map, whose doors shut', () => {
  const trial = new ArenaTrial(noting, { map: 'rooms' });
  const [{ map }, { heroes, notes }, goal] = [trial.arena, trial.state, { x: 4.5, y: 0, z: 0.5 }];
  map.findPath(heroes[0].position, goal, 7);
  heroes[0].send(goal, 5);
  trial.advance(2);
  map.shutDoor('d');
  heroes[0].send({ x: 0.5, z: 0.5 }, 5);
  trial.advance(1);
  assert.equal(notes, [[7, goal], ['arrived', goal], 'unreachable']);
  assert.equal([map.doors, map.isShut('d'), map.isClear(goal, { x: 0.5, z: 0.5 })], [['d'], true, false]);
  assert.throws(() => map.openDoor('e'), 'no such door');
});

test('rules talk to the backend', () => {
  const { trial, arena, notes } = duel();
  assert(arena.emit('loot', 'club', { by: 1n }) && arena.emit('loot', 'club'));
  trial.store();
  for (const kind of ['gold', 'fame']) arena.ask(kind);
  trial.answer(trial.questions()[0], 12);
  trial.fail(trial.questions()[0]);
  assert.equal(arena.settings, {});
  trial.setSettings({ damage: 9 });
  assert.equal(notes, [
    { kind: 'loot', key: 'club', data: { by: '1' } },
    'duplicate',
    ['gold', 12],
    ['fame', 'timed_out'],
    9,
  ]);
  assert.equal(trial.call('echo', [1.5]), [1.5]);
  assert.throws(() => trial.call('other'), 'unknown');
});

function note(arena: Arena, { notes }: { notes: unknown[] }, what = 'beat'): void {
  notes.push([what, Math.round(arena.time * 30)]);
}

test('timers run in order, a repeating one is never doubled, and either can be cancelled', () => {
  const { trial, arena, notes } = duel();
  const beat = arena.every(0.2, note);
  arena.every(0.2, note);
  arena.after(0.3, note, 'once');
  arena.cancel(arena.after(0.1, note, 'never'));
  trial.advance(0.5);
  arena.cancel(beat);
  trial.advance(1);
  assert.equal(notes, [
    ['beat', 7],
    ['once', 10],
    ['beat', 13],
  ]);
});

test('handles of entities that are gone do not pile up, and those that live stay the same', () => {
  const rules = defineArena({
    kinds: [Thing],
    start: (arena) => ({ first: arena.spawn(Thing, ORIGIN) as Entity }),
    tick(arena) {
      for (let count = 0; count < 500; count++) arena.spawn(Thing, ORIGIN).despawn();
    },
  });
  const trial = new ArenaTrial(rules);
  trial.advance(15);
  assert(trial.arena.entities()[0] === trial.state.first);
});
