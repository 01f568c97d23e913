// The values of an arena's named fields, and how they are read from a snapshot's number or from a patch.
import { FieldType, type ListPatch, type MapPatch, type Patch } from '../generated/tickshard/v1/state.js';

/** A rotation. Its length is 1. */
export interface Quaternion {
  x: number;
  y: number;
  z: number;
  w: number;
}

/** The value of a named field. A 64-bit integer is a `bigint`. A change gives a new value, and leaves the old as it is. */
export type FieldValue =
  | boolean
  | number
  | bigint
  | string
  | Quaternion
  | Uint8Array
  | readonly FieldValue[]
  | ReadonlyMap<string, FieldValue>;

/** None of a quaternion's smallest three components is beyond 1/√2, and that is 511 steps. */
const ROTATION_STEPS = 511 * Math.SQRT2;
/** What each value and each key weighs beside its text or bytes. */
const ITEM_BYTES = 8;

/** Reads one of a snapshot's numbers, if the type is one that fits there. */
export function readSlot(type: FieldType, number: number, stepsPerUnit: number): FieldValue | undefined {
  if (type === FieldType.BOOL) return number !== 0;
  if (type === FieldType.INT) return number;
  if (type === FieldType.FLOAT) return number / stepsPerUnit;
  return type === FieldType.ROTATION ? readRotation(number) : undefined;
}

/** What a field has until it is set. A type that this client does not know has nothing. */
export function emptyOf(type: FieldType): FieldValue | undefined {
  if (type === FieldType.LONG) return 0n;
  if (type === FieldType.TEXT) return '';
  if (type === FieldType.BYTES) return new Uint8Array();
  if (type === FieldType.LIST) return [];
  return type === FieldType.MAP ? new Map() : readSlot(type, 0, 1);
}

export function readRotation(bits: number): Quaternion {
  const parts = [22, 12, 2].map((shift) => ((bits << shift) >> 22) / ROTATION_STEPS);
  parts.splice(bits >>> 30, 0, Math.sqrt(Math.max(1 - Math.hypot(...parts) ** 2, 0)));
  const [w = 0, x = 0, y = 0, z = 0] = parts;
  return { x, y, z, w };
}

/** Returns what `patch` makes of `old`. With no old value, it patches an empty one. */
export function patched(old: FieldValue | undefined, patch: Patch | undefined, stepsPerUnit: number): FieldValue {
  if (!patch?.body) throw new Error('a patch is empty');
  const { $case, value } = patch.body;
  switch ($case) {
    case 'steps':
      return value / stepsPerUnit;
    case 'rotation':
      return readRotation(value);
    case 'list':
      return patchedList(Array.isArray(old) ? old : [], value, stepsPerUnit);
    case 'map':
      return patchedMap(old instanceof Map ? old : undefined, value, stepsPerUnit);
    default:
      return value;
  }
}

/** About what the room counts a value for, against its limit on an entity's fields. */
export function weightOf(value: FieldValue): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return ITEM_BYTES + value.length;
  const items: FieldValue[] = value instanceof Map ? [...value].flat() : Array.isArray(value) ? value : [];
  return items.reduce<number>((sum, item) => sum + weightOf(item), ITEM_BYTES);
}

function patchedList(old: FieldValue[], { splices }: ListPatch, stepsPerUnit: number): FieldValue[] {
  let at = 0;
  const items = splices.flatMap(({ keep, remove, insert }) => {
    const kept = old.slice(at, at + keep);
    at += keep + remove;
    if (at > old.length) throw new Error(`a splice goes beyond a list of ${old.length}`);
    return [...kept, ...insert.map((item) => patched(undefined, item, stepsPerUnit))];
  });
  return [...items, ...old.slice(at)];
}

function patchedMap(old: Map<string, FieldValue> | undefined, { put, remove }: MapPatch, stepsPerUnit: number) {
  const entries = new Map(old);
  for (const key of remove) entries.delete(key);
  for (const [key, patch] of put) entries.set(key, patched(entries.get(key), patch, stepsPerUnit));
  // The keys are sorted, so that their order does not depend on when a client joined.
  return new Map([...entries].sort(([a], [b]) => (a < b ? -1 : 1)));
}
