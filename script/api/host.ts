// The two ways between a script and the server. The server checks every argument itself.

/** Makes a call of the server's by its name. */
export const host: <T = void>(name: string, ...parts: unknown[]) => T = Reflect.get(globalThis, '$host');

/** What the server can call, by name. */
// biome-ignore lint/suspicious/noExplicitAny: the server knows each entry's parameters.
export type Entries = Record<string, (...parts: any[]) => unknown>;

/** What `defineArena`, `defineScene` and `defineLockstep` make. */
export class Definition<State = unknown> {
  /** This only carries the type of the state, for a trial. */
  declare readonly stateType?: State;

  constructor(
    /** @internal */
    readonly kind: 'arena' | 'scene' | 'lockstep',
    /** @internal */
    readonly callbacks: Entries,
    /** @internal */
    readonly entries: Entries,
  ) {}
}

/** The rules that run in this engine, and what their `start` has returned. */
export const running: { definition: Definition; state: unknown } = {
  definition: new Definition('arena', {}, {}),
  state: undefined,
};

/** All that the server can call. */
export const entries: Entries = {};

/** Makes `definition` the rules that run. */
export function choose(definition: Definition): void {
  running.definition = definition;
  Object.assign(entries, definition.entries);
}

/** Calls one of the rules' own functions, if they have it. Spreading the arguments would double the cost. */
export function callback(name: string, place: unknown, first?: unknown, second?: unknown, third?: unknown): unknown {
  return running.definition.callbacks[name]?.(place, running.state, first, second, third);
}

export function checkFunction(name: string, value: unknown): void {
  if (typeof value !== 'function') throw new TypeError(`\`${name}\` has to be a function`);
  if (Reflect.get(value, Symbol.toStringTag)) {
    throw new TypeError(`\`${name}\` cannot be async or a generator, since the server does not wait for it`);
  }
}

/** Refuses a callback whose name is misspelt, since it would never be called. */
export function checkCallbacks(rules: object, names: string, others: string[] = []): Entries {
  const known = names.split(' ');
  if (![Object.prototype, null].includes(Object.getPrototypeOf(rules))) {
    throw new TypeError('rules have to be a plain object; an instance of a class belongs in their state');
  }
  for (const [name, value] of Object.entries(rules)) {
    if (others.includes(name)) continue;
    if (!known.includes(name)) throw new TypeError(`rules have no \`${name}\`; they can have ${known.join(', ')}`);
    checkFunction(name, value);
  }
  return rules as Entries;
}
