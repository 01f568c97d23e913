// The named fields of the entities in view: their schema, the values that snapshots do not carry, and which of them
// have changed since the game was last told.
import {
  FieldAccess,
  type FieldChanges,
  type FieldSchema,
  FieldType,
  type Schema,
} from '../generated/tickshard/v1/state.js';
import { lerp, lerpRotation } from '../interpolate.js';
import { atMost } from '../limits.js';
import { FIELD_SLOTS, ROOM_KIND, SLOT } from '../wire/snapshot.js';
import { emptyOf, type FieldValue, patched, type Quaternion, readSlot, weightOf } from '../wire/values.js';
import type { Change } from './events.js';
import { type Entity, entityOf } from './track.js';
import { MOST_ENTITIES, type View } from './view.js';

/** One entity's values that came as changes. */
interface Values {
  byIndex: Map<number, FieldValue>;
  /** The tick from which they are not the entity's, because it has left the view. */
  forgottenAt: number;
  /** They came over an earlier link, and the present one has yet to send them. */
  isDoubted?: boolean;
}

/** This is far more than a room lets a field weigh, so it only bounds what a broken server can cost. */
const MOST_WEIGHT = 1024 * 1024;

export class NamedFields {
  /** Whether the room has sent all values of the view once. */
  synced = false;
  readonly #view: View;
  #kinds = new Map<number, FieldSchema[]>();
  /** The seat whose view this is, and its side. */
  #viewer = { seat: 0, side: 0 };
  readonly #values = new Map<number, Values>();
  /** The room keeps its fields for all, for a side and for a seat in one entity each. */
  readonly #holders = new Map<FieldAccess, number>();
  /** By entity, the indexes of the fields that the game has yet to be told of. */
  readonly #changed = new Map<number, Set<number>>();

  constructor(view: View) {
    this.#view = view;
  }

  takeSchema({ kinds, seat, side }: Schema): void {
    for (const { name, slot = 0, stepsPerUnit } of kinds.flatMap(({ fields }) => fields)) {
      const isSound = slot < FIELD_SLOTS && stepsPerUnit > 0 && stepsPerUnit < Infinity;
      if (!isSound) throw new Error(`the field '${name}' is impossible`);
    }
    // A resumed link sends the schema and all values again.
    if (this.#kinds.size) {
      for (const values of this.#values.values()) values.isDoubted = true;
      return;
    }
    this.#kinds = new Map(kinds.map(({ kind, fields }) => [kind, fields]));
    this.#viewer = { seat, side };
    for (const [id, state] of this.#view.latestStates()) this.noteState(id, undefined, state);
  }

  /** Notes which fields a snapshot has changed. With no `old` state, the entity is new in view. */
  noteState(id: number, old: Int32Array | undefined, state: Int32Array): void {
    const kind = (state[SLOT.kind] ?? 0) >>> 0;
    if (kind === ROOM_KIND) {
      const access = state[SLOT.owner] ? FieldAccess.OWNER : state[SLOT.side] ? FieldAccess.SIDE : FieldAccess.PUBLIC;
      this.#holders.set(access, id);
    }
    this.#kinds.get(kind)?.forEach(({ slot }, index) => {
      const hasChanged =
        slot === undefined
          ? !old && this.#valueAt(id, index, Infinity) !== undefined
          : (old?.[SLOT.fields + slot] ?? 0) !== state[SLOT.fields + slot];
      if (hasChanged) this.#noteChange(id, index);
    });
  }

  takeChanges({ entity: id, kind, fields }: FieldChanges): void {
    const known = this.#values.get(id);
    const current = known?.forgottenAt === Infinity ? known : undefined;
    const values = current && !current.isDoubted ? current : { byIndex: new Map(), forgottenAt: Infinity };
    atMost('the number of entities', this.#values.set(id, values).size, MOST_ENTITIES);
    for (const { field: index, patch, fromEmpty } of fields) {
      const field = this.#kinds.get(kind)?.[index];
      if (!field) throw new Error(`kind ${kind} has no field ${index}`);
      // A type that this client does not know comes with patches that it cannot read.
      if (emptyOf(field.type) === undefined) continue;
      const value = patched(fromEmpty ? undefined : values.byIndex.get(index), patch, field.stepsPerUnit);
      if (weightOf(value) > MOST_WEIGHT) throw new Error(`the field '${field.name}' is too large`);
      if (!current?.isDoubted || textOf(current.byIndex.get(index)) !== textOf(value)) this.#noteChange(id, index);
      values.byIndex.set(index, value);
    }
  }

  noteSynced(): void {
    this.synced = true;
    for (const [id, { isDoubted }] of this.#values) if (isDoubted) this.#values.delete(id);
  }

  forget(id: number, tick: number): void {
    const values = this.#values.get(id);
    if (values) values.forgottenAt = tick;
  }

  /** Frees the values of entities that are no longer drawn at the tick `oldest`. */
  prune(oldest: number): void {
    for (const [id, { forgottenAt }] of this.#values) if (forgottenAt < oldest) this.#values.delete(id);
  }

  /** Takes the changes that the game has not been told of, each with its newest value. */
  drainChanges(): Change[] {
    const changes = [];
    for (const [id, indexes] of this.#changed) {
      // The change of an entity that has yet to come is noted again when it does.
      const entity = this.#latest(id);
      if (!entity) continue;
      for (const [index, field] of this.#kinds.get(entity.kind)?.entries() ?? []) {
        const value = indexes.has(index) ? this.#read(entity, Infinity, index, field) : undefined;
        if (value === undefined) continue;
        changes.push({ entity: entity.kind === ROOM_KIND ? undefined : id, field: field.name, value });
      }
    }
    this.#changed.clear();
    return changes;
  }

  names(kind: number): string[] {
    return this.#kinds.get(kind)?.map(({ name }) => name) ?? [];
  }

  /** Reads a field of an entity as it was at a tick, which need not be whole. */
  get(entity: Entity, tick: number, name: string): FieldValue | undefined {
    const fields = this.#kinds.get(entity.kind) ?? [];
    const index = fields.findIndex((field) => field.name === name);
    const field = fields[index];
    if (!field || !this.#isSent(entity, field)) return undefined;
    const earlier = this.#read(entity, tick, index, field);
    const around = field.interpolated ? this.#view.around(entity.id, tick) : undefined;
    if (!around?.later || field.slot === undefined) return earlier;
    const later = this.#read(entityOf(entity.id, around.later, 0), tick, index, field);
    if (field.type === FieldType.FLOAT) return lerp(earlier as number, later as number, around.share);
    if (field.type !== FieldType.ROTATION) return earlier;
    return lerpRotation(earlier as Quaternion, later as Quaternion, around.share);
  }

  /** Reads a field of the room. Only an interpolated field is read as it was at the tick `shown`. */
  getOfRoom(shown: number, name: string): FieldValue | undefined {
    const field = this.#kinds.get(ROOM_KIND)?.find((other) => other.name === name);
    const holder = field && this.#latest(this.#holders.get(field.access) ?? 0);
    if (!holder) return undefined;
    const state = field.interpolated ? this.#view.around(holder.id, shown)?.earlier : undefined;
    return state ? this.get(entityOf(holder.id, state, 0), shown, name) : this.get(holder, Infinity, name);
  }

  #noteChange(id: number, index: number): void {
    this.#changed.set(id, (this.#changed.get(id) ?? new Set<number>()).add(index));
  }

  #latest(id: number): Entity | undefined {
    const state = this.#view.latestState(id);
    return state && entityOf(id, state, 0);
  }

  #isSent({ owner, side }: Entity, { access }: FieldSchema): boolean {
    if (owner === this.#viewer.seat) return true;
    return access === FieldAccess.SIDE ? side === this.#viewer.side : access !== FieldAccess.OWNER;
  }

  #read({ id, fields }: Entity, tick: number, index: number, field: FieldSchema): FieldValue | undefined {
    if (field.slot !== undefined) return readSlot(field.type, fields[field.slot] ?? 0, field.stepsPerUnit);
    return this.#valueAt(id, index, tick) ?? emptyOf(field.type);
  }

  #valueAt(id: number, index: number, tick: number): FieldValue | undefined {
    const values = this.#values.get(id);
    return values && (values.forgottenAt === Infinity || tick < values.forgottenAt)
      ? values.byIndex.get(index)
      : undefined;
  }
}

/** Two values of one field are equal if their texts are. */
function textOf(value: FieldValue | undefined): string {
  return JSON.stringify(value, (_, part) =>
    part instanceof Map ? [...part] : typeof part === 'bigint' ? `${part}` : part,
  );
}
