import { assert, SceneTrial, test } from 'tickshard/test';
import { Say } from '../shared/protocol.ts';
import town from './town.ts';

test('the merchant sells only what a player can pay for', () => {
  const trial = new SceneTrial(town, { map: 'town' });
  const ada = trial.enter(1, trial.state.merchant.position);
  assert.equal(trial.say(ada, Say.Buy, 'boots'), 'keep');
  assert.equal(trial.messages(ada).at(-1)?.json(), { gold: 0, items: ['boots'] });
  assert(typeof trial.say(ada, Say.Buy, 'sword') === 'object', 'the sword is refused');
});

test('those who stand on the gate get one dungeon together', () => {
  const trial = new SceneTrial(town, { map: 'town' });
  const gate = trial.scene.map.object('gate');
  assert(gate);
  const party = [1, 2].map((id) => trial.enter(id, gate.position));
  trial.advance(3);
  const rooms = trial.orders().filter((order) => order.type === 'openRoom');
  assert.equal(
    rooms.map((room) => room.players),
    [party],
  );
});
