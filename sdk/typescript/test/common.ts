// What every test uses.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

/** The least id that a number cannot hold. */
export const BIG_ID = 9007199254740993n;

export const vectors: Record<string, string> = JSON.parse(
  readFileSync(new URL('../../../proto/vectors.json', import.meta.url), 'utf8'),
);

export function vector(name: string): Uint8Array {
  return new Uint8Array(Buffer.from(vectors[name] ?? assert.fail(`no vector ${name}`), 'hex'));
}

export const bytes = (text: string): Uint8Array => new TextEncoder().encode(text);
export const text = (data: Uint8Array): string => new TextDecoder().decode(data);
