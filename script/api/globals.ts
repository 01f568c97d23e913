// Gives a script its globals, and takes away whatever would differ from one run to the next.
import { host } from './host.ts';
import { inspect } from './inspect.ts';

function log(prefix: string): (...parts: unknown[]) => void {
  const show = (part: unknown): string => (typeof part === 'string' ? part : inspect(part));
  return (...parts) => host('log', prefix + parts.map(show).join(' '));
}

class TextEncoder {
  encode(text = ''): Uint8Array {
    return host('encode', String(text));
  }
}

class TextDecoder {
  decode(bytes: Uint8Array = new Uint8Array()): string {
    return host('decode', bytes);
  }
}

const { pow, hypot } = Math;

/** Every `**` is compiled to a call of this, so it takes bigints too. */
function power(base: number | bigint, exponent: number | bigint): number | bigint {
  if (typeof base !== 'bigint' || typeof exponent !== 'bigint') return pow(base as number, exponent as number);
  if (exponent < 0n) throw new RangeError('a bigint has no negative powers');
  const root = exponent < 2n ? 1n : (power(base, exponent >> 1n) as bigint);
  return root * root * (exponent & 1n ? base : 1n);
}

export function installGlobals(): void {
  Object.assign(Math, {
    random: (): number => host('mathRandom'),
    pow: power,
    hypot: (...parts: number[]): number => parts.reduce((length, part) => hypot(length, part), 0),
  });
  const [info, warn, error] = [log(''), log('warning: '), log('error: ')];
  Object.assign(globalThis, {
    console: { log: info, info, debug: info, table: info, warn, error },
    TextEncoder,
    TextDecoder,
  });

  // The server hears of a full stack through this hook, so no script may replace it.
  Object.assign(Error, { prepareStackTrace: Reflect.get(globalThis, '$prepareStackTrace'), stackTraceLimit: 16 });
  const removed = {
    $host: globalThis,
    $prepareStackTrace: globalThis,
    Atomics: globalThis,
    SharedArrayBuffer: globalThis,
    eval: globalThis,
    prepareStackTrace: Error,
    stackTraceLimit: Error,
  };
  for (const [key, owner] of Object.entries(removed)) Reflect.deleteProperty(owner, key);
}
