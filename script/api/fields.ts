// Declaring the fields in which an arena keeps the state that clients see.
import { name } from './names.ts';
import type { Quaternion } from './values.ts';

type Access = 'all' | 'side' | 'owner';

interface Spec {
  /** A list's or a map's is followed by that of its items. */
  type: string[];
  access?: Access;
  precision?: number;
  interpolated?: boolean;
  slot?: number;
}

/** A field whose value is a `T`. By default, everyone who sees its entity is sent it. */
export class Field<T = unknown, A extends Access = Access> {
  /** These only carry the types. */
  declare readonly valueType: T;
  declare readonly accessType: A;

  /** @internal */
  constructor(readonly spec: Spec) {}

  /** Only the entity's side and its owner are sent the field. */
  forSide(): Field<T, 'side'> {
    return new Field({ ...this.spec, access: 'side' });
  }

  /** Only the entity's owner is sent the field. */
  forOwner(): Field<T, 'owner'> {
    return new Field({ ...this.spec, access: 'owner' });
  }

  /** Each float in the field is rounded to a multiple of `step`, which is otherwise 0.01. */
  precision(step: number): Field<T, A> {
    return new Field({ ...this.spec, precision: step });
  }

  /** Clients interpolate this float or rotation between ticks, as they do a position. */
  interpolated(): Field<T, A> {
    return new Field({ ...this.spec, interpolated: true });
  }
}

// A checkpoint has the constants at the top of a file, and a room's fields are often among those.
name('Field', Field);

function of<T>(...type: string[]): Field<T, 'all'> {
  return new Field({ type });
}

/** The types that a field can have. Until it is set, a field is zero or empty. */
export const field = {
  bool: () => of<boolean>('bool'),
  /** A whole number of 32 bits. */
  int: () => of<number>('int'),
  /** A whole number of 64 bits. */
  long: () => of<bigint>('long'),
  float: () => of<number>('float'),
  rotation: () => of<Readonly<Quaternion>>('rotation'),
  text: () => of<string>('text'),
  /** Reading it gives a copy. */
  bytes: () => of<Uint8Array>('bytes'),
  /** Change a list by setting a new one, as in `hero.bag = [...hero.bag, 'key']`. */
  list: <T>(item: Field<T>) => new Field<readonly T[], 'all'>({ ...item.spec, type: ['list', ...item.spec.type] }),
  /** A map from texts. Change it by setting a new one. */
  map: <T>(item: Field<T>) =>
    new Field<Readonly<Record<string, T>>, 'all'>({ ...item.spec, type: ['map', ...item.spec.type] }),
  /** An `int` that clients find by its number, from 0 to 15, and not by its name. */
  numbered: (slot: number) => new Field<number, 'all'>({ type: ['int'], slot }),
};

export type Fields = Record<string, Field>;

/** The values of those of the fields `F` that have the access `A`. */
export type Values<F extends Fields, A extends Access = Access> = {
  -readonly [Name in keyof F as F[Name]['accessType'] extends A ? Name : never]: F[Name]['valueType'];
};

/** The server knows each declared field by a number of its own. */
let declared = 0;

/** A kind of entity, with its fields. */
export class Kind<F extends Fields = Fields> {
  /** This only carries the type. */
  declare readonly fieldTypes?: F;
  /** @internal */
  readonly declaration: (Spec & { name: string; id: number })[];

  /** @internal */
  constructor(
    /** The number by which clients know the kind. */
    readonly id: number,
    fields: F,
  ) {
    this.declaration = Object.entries(fields).map(([name, value]) => {
      if (!(value instanceof Field)) throw new TypeError(`\`${name}\` has to be a field, such as field.int()`);
      return { ...value.spec, name, id: declared++ };
    });
  }
}

/** Gives `prototype` a property for each of the kind's fields. */
export function addAccessors<Holder>(
  prototype: object,
  kind: Kind,
  read: (holder: Holder, id: number) => unknown,
  write: (holder: Holder, id: number, value: unknown) => void,
): void {
  for (const { name, id, type } of kind.declaration) {
    const isNested = type.length > 1 || type[0] === 'rotation';
    Object.defineProperty(prototype, name, {
      get(this: Holder): unknown {
        return isNested ? freeze(read(this, id)) : read(this, id);
      },
      set(this: Holder, value: unknown): void {
        write(this, id, value);
      },
    });
  }
}

/** A value is a copy, so changing it in place would be lost. This makes that an error. */
function freeze(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return value;
  Object.values(value).forEach(freeze);
  return Object.freeze(value);
}
