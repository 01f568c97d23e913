// The first module of every engine, and the server's one way into the script.
import { keep } from './checkpoint.ts';
import { Kind } from './fields.ts';
import { installGlobals } from './globals.ts';
import { choose, Definition, entries, running } from './host.ts';
import { inspect } from './inspect.ts';
import { name } from './names.ts';

interface CallSite {
  getFunctionName(): string | null;
  getFileName(): string | null;
  getLineNumber(): number;
  getColumnNumber(): number;
}

const HINTS: [RegExp, string][] = [
  [/^object is not extensible/, 'an entity has only the fields that its kind declares'],
  [/^(Date|performance) is not defined/, 'rules have no clock but the `time` of their arena or scene'],
  [/^(setTimeout|setInterval) is not defined/, 'use `after` or `every` of the arena or the scene'],
  [/^(fetch|require|process) is not defined/, 'rules reach the outside only by `emit` and `ask`'],
];

let main: { default?: unknown } = {};

/** Takes the exports of the file that the config names. */
export function setMain(exports: typeof main): void {
  main = exports;
}

Object.assign(entries, {
  /** A file of tests replaces this. */
  listTests: () => [],

  /** Makes the default export the rules that run. */
  choose(): void {
    if (!(main.default instanceof Definition)) {
      throw new TypeError('the default export has to be defineArena(...), defineScene(...) or defineLockstep(...)');
    }
    choose(main.default);
  },

  describe(): unknown {
    const { kind, callbacks, entries: own } = running.definition;
    const names = Object.keys(callbacks).filter((key) => typeof callbacks[key] === 'function');
    return { kind, callbacks: names, declarations: own.declarations?.() };
  },

  /** Also says whether the error is the engine's own for a full stack. */
  callSites(error: unknown, sites: CallSite[]): unknown {
    const read = (site: CallSite): unknown => ({
      name: site.getFunctionName(),
      file: site.getFileName(),
      line: site.getLineNumber(),
      column: site.getColumnNumber(),
    });
    return [error instanceof RangeError && error.message === 'Maximum call stack size exceeded', sites.map(read)];
  },

  readError(error: unknown): [string, string] {
    if (!(error instanceof Error)) return [`the script threw ${inspect(error)}`, ''];
    const hint = HINTS.find(([pattern]) => pattern.test(error.message));
    return [hint ? `${error}; ${hint[1]}` : String(error), String(error.stack ?? '')];
  },
});

installGlobals();
Object.assign(globalThis, {
  $entries: entries,
  $keep: keep,

  /** Each of the game's files ends with a call of this. */
  $declare(path: string, declared: object): void {
    for (const [key, value] of Object.entries(declared)) {
      if (typeof value === 'function' || value instanceof Kind) name(`\`${key}\` of ${path.slice(1)}`, value);
    }
  },
});
