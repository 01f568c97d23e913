// The checks that a test can make.
import { inspect } from './inspect.ts';

export interface Assert {
  (condition: unknown, message?: string): asserts condition;
  /** Compares arrays, objects, maps and sets by what is in them. */
  equal<T>(actual: T, expected: T): void;
  /** `run` has to throw an error whose message has `text` in it. */
  throws(run: () => unknown, text?: string): void;
}

function isEqual(a: unknown, b: unknown): boolean {
  if (a === b || Object.is(a, b)) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b || a.constructor !== b.constructor) return false;
  const parts = (value: object): unknown[] =>
    Symbol.iterator in value
      ? [...(value as Iterable<unknown>)]
      : Object.entries(value).sort(([x], [y]) => (x < y ? -1 : 1));
  const [ofA, ofB] = [parts(a), parts(b)];
  return ofA.length === ofB.length && ofA.every((part, index) => isEqual(part, ofB[index]));
}

function check(condition: unknown, message = 'the condition does not hold'): asserts condition {
  if (!condition) throw new Error(message);
}

export const assert: Assert = Object.assign(check, {
  equal(actual: unknown, expected: unknown): void {
    if (!isEqual(actual, expected)) throw new Error(`expected ${inspect(expected)}, and got ${inspect(actual)}`);
  },
  throws(run: () => unknown, text = ''): void {
    try {
      run();
    } catch (error) {
      if (String(error).includes(text)) return;
      throw error;
    }
    throw new Error('nothing was thrown');
  },
});
