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

test('what a player has bought is signed, for the dungeon to read', () => {
  const trial = new SceneTrial(town, { map: 'town' });
  const ada = trial.enter(1, trial.state.merchant.position);
  trial.say(ada, Say.Buy, 'boots');
  const signed = trial
    .orders()
    .flatMap((order) => (order.type === 'setAttribute' && order.key === 'items' ? order.value : []));
  assert.equal(signed, ['', 'boots']);
});
