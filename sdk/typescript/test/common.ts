// What every test uses.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import type { ArenaClient, ArenaEvents, LockstepEvents, SceneEvents } from '../dist/index.js';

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

/** A seeded generator of whole numbers below a bound. */
export function randomOf(seed: number): (bound: number) => number {
  let state = Math.imul(seed + 1, 0x9e3779b1) | 1;
  return (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * bound);
  };
}

interface Source<Events> {
  on<Type extends keyof Events>(type: Type, listener: (event: Events[Type]) => void): unknown;
}

/** Lists, by type, which fill as the events come. */
export function record<Events, Type extends keyof Events>(
  source: Source<Events>,
  types: Type[],
): { [Key in Type]: Events[Key][] } {
  const lists = {} as { [Key in Type]: Events[Key][] };
  for (const type of types) {
    lists[type] = [];
    source.on(type, (event) => lists[type].push(event));
  }
  return lists;
}

export const sceneEvents = (client: Source<SceneEvents>) =>
  record(client, [
    ...(['placed', 'jumped', 'arrived', 'casting', 'transferRefused', 'seated', 'dropped', 'redirected'] as const),
    ...(['appeared', 'moved', 'left', 'profileChanged', 'message', 'corrected', 'refused', 'closed', 'error'] as const),
    ...(['undelivered', 'teamChanged', 'invited', 'entryChanged'] as const),
  ]);

export const lockstepEvents = (client: Source<LockstepEvents>) =>
  record(client, ['joined', 'lobby', 'loadout', 'seated', 'pause', 'inputSkipped', 'ended', 'error']);

export const arenaEvents = <Fields>(client: ArenaClient<Fields>) =>
  record(client as Source<ArenaEvents<Fields>>, [
    ...(['joined', 'lobby', 'arrived', 'game', 'presence', 'claim', 'commandsDropped'] as const),
    ...(['changed', 'seated', 'corrected', 'missed', 'finished', 'ended', 'error'] as const),
  ]);
