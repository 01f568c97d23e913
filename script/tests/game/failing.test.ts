// Each test is named after what its failure has to say.
import { defineArena } from 'tickshard';
import { ArenaTrial, assert, test } from 'tickshard/test';

test('expected [1, 3], and got [1, 2]', () => assert.equal([1, 2], [1, 3]));
test('nothing was thrown', () => assert.throws(() => {}));
test('later', async () => {
  await null;
  assert(false, 'later');
});
test('at tick (failing.test.ts:12)', () => {
  const rules = defineArena({ tick: (arena) => void arena.player(9) });
  new ArenaTrial(rules).tick();
});
test('built-in functions', () => {
  const rules = defineArena({ tick: () => void new Array(2 ** 32 - 1).reverse() });
  assert.throws(() => new ArenaTrial(rules).tick());
});
test('passes', () => assert(true));
