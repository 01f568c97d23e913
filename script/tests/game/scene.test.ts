import { defineScene, Npc, refuse } from 'tickshard';
import { assert, SceneTrial, test } from 'tickshard/test';

const HERE = { x: 0.5, y: 0, z: 0.5 };

const gate = defineScene({
  start: (scene) => ({ guard: scene.spawnNpc({ name: 'Guard' }, HERE), notes: [] as unknown[] }),
  entered: (_, __, player) => player.tell(1, `Halt, ${player.profile.name}!`),
  exited: (scene, { notes }, player) => void notes.push([player.id, player.exists, scene.players.length]),
  judge: (_, __, report) => report.sound || report.player.signed('wings') === true,
  message(_, __, message) {
    if (message.to instanceof Npc) return 'keep';
    if (message.kind === 9) return false as never;
    return message.text().includes('!') ? refuse('no shouting') : undefined;
  },
  transfer: (_, __, ___, to) => (to === 2 ? refuse('closed') : undefined),
  arrived: (_, { notes }, npc) => void notes.push(npc.position),
  unreachable: (_, { notes }) => void notes.push('unreachable'),
});

test('players are handles, which go stale when they leave', () => {
  const trial = new SceneTrial(gate);
  const attributes = { level: 7, big: 2n ** 60n, speed: 0.5, wings: true, title: 'Sir' };
  const [ada, bo] = [trial.enter(2n ** 63n, HERE, { name: 'Ada', attributes }), trial.enter(2, { x: 9, z: 0 })];
  assert.equal(trial.messages(ada)[0].json(), 'Halt, Ada!');
  assert.equal(ada.profile.attributes, attributes);
  const { scene } = trial;
  assert(scene.playersNear(HERE, 1)[0] === ada && scene.playerOf('2') === bo && scene.player(2n) === bo);
  bo.setTopSpeed(7.5);
  assert.equal(trial.topSpeed(bo), 7.5);
  trial.exit(bo);
  assert.equal(trial.state.notes, [[2n, false, 1]]);
  assert.throws(() => bo.tell(1), 'player 2 has left');
});

test('rules have a say in reports, messages and transfers, and only a clear answer counts', () => {
  const trial = new SceneTrial(gate);
  const [ada, bo] = [trial.enter(1, HERE, { attributes: { wings: true } }), trial.enter(2, HERE)];
  assert.equal(
    [ada, bo].map((who) => trial.report(who, { x: 5, z: 5 }, { offMap: true })),
    [true, false],
  );
  const said = [trial.say(ada, 1, 'Hi'), trial.say(ada, 1, 'Hi!'), trial.say(ada, 1, 'Hi!', trial.state.guard)];
  assert.equal(said, ['deliver', { refused: 'no shouting' }, 'keep']);
  assert.equal([trial.transfer(ada, 2), trial.transfer(ada, 3)], ['closed', undefined]);
  assert.throws(() => trial.say(ada, 9), "has to return refuse('why'), or nothing");
});

test('NPCs walk, chase and are removed', () => {
  const trial = new SceneTrial(gate, { map: 'rooms' });
  const { guard, notes } = trial.state;
  guard.walk([{ x: 1.5, z: 1.5 }], 5);
  trial.advance(1);
  const ada = trial.enter(1, { x: 4.5, z: 0.5 });
  trial.scene.map.shutDoor('d');
  guard.chase(ada, 5, 1);
  trial.advance(1);
  assert.equal(notes, [{ x: 1.5, y: 0, z: 1.5 }, 'unreachable']);
  assert.throws(() => guard.send(HERE, 0), 'a speed of at least 0.01');
  assert.throws(() => guard.setProfile({ name: 'x'.repeat(2000) }), 'at most 1024 bytes');
  guard.remove();
  assert.throws(() => guard.halt(), 'has been removed');
  assert.equal(trial.scene.npcs, []);
});

test('each order is given as it was made', () => {
  const trial = new SceneTrial(gate);
  const player = trial.enter(1, HERE);
  player.transfer(3, { position: HERE, team: true });
  player.sendBack();
  player.setPrivate('gold', 5);
  trial.scene.formTeam(8, [player]);
  trial.scene.openRoom('duel', [{ player, data: { axe: true } }], 'hard');
  assert.equal(trial.orders(), [
    { type: 'transfer', player, scene: 3 },
    { type: 'sendBack', player },
    { type: 'setPrivate', player, key: 'gold', value: 5 },
    { type: 'formTeam', team: 8n, players: [player] },
    { type: 'openRoom', roomType: 'duel', players: [player], data: 'hard', seatData: [{ axe: true }] },
  ]);
});
