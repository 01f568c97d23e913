// An arena's entities, as handles. There is one handle for each entity, so handles can be compared and used as keys.
import { addAccessors, type Fields, Kind, type Values } from './fields.ts';
import { host } from './host.ts';
import { Handle, name } from './names.ts';
import type { Point, Vector } from './values.ts';

/** What shots hit: a sphere with this radius, or a box that reaches this far each way. */
export type Shape = { sphere: number } | { box: Point };

/**
 * Who has an entity in view: the seats `near` it; every seat, `always`; those and also its `own_side`; only those of its
 * own side that are near it, if it is `hidden`; or only its owner and its side, at any distance, if it is `private`.
 */
export type Relevance = 'near' | 'always' | 'own_side' | 'hidden' | 'private';

/** An entity of the kind `K`, with that kind's fields as properties. */
export type EntityOf<K> = K extends Kind<infer F> ? Entity & Values<F> : never;

/** Something in an arena. Once it is gone, all but `id`, `kind`, `is` and `exists` throw. */
export class Entity extends Handle {
  /** @internal */
  constructor(
    /** The id that clients know it by. */
    readonly id: number,
    /** The number of its kind. */
    readonly kind: number,
  ) {
    super();
  }

  get exists(): boolean {
    return host('exists', this.id);
  }

  is<F extends Fields>(kind: Kind<F>): this is Entity & Values<F> {
    return this.kind === kind.id;
  }

  /** A copy of its position, to a hundredth. */
  get position(): Readonly<Vector> {
    return host('position', this.id);
  }

  /** In degrees, to a tenth. */
  get facing(): number {
    return host('facing', this.id);
  }

  set facing(degrees: number) {
    host('turn', this.id, degrees);
  }

  /** The seat that owns it. */
  get owner(): number | undefined {
    return host('owner', this.id);
  }

  get side(): number | undefined {
    return host('side', this.id);
  }

  /** Moves it as if in a straight line, sliding along any wall. Returns false, and it stays, if that is out of bounds. */
  moveTo(position: Point): boolean {
    return host('moveTo', this.id, position);
  }

  /** Like `moveTo`, but nobody sees it on the way, and no wall stops it. */
  teleport(position: Point): boolean {
    return host('teleport', this.id, position);
  }

  /** Has it walk the shortest way, at `speed` units a second. The rules then hear `arrived` or `unreachable`. */
  send(to: Point, speed: number): void {
    host('send', this.id, to, speed);
  }

  /** Like `send`, but it follows another entity until it is `within` so many units. */
  chase(target: Entity, speed: number, within: number): void {
    host('chase', this.id, idOf(target), speed, within);
  }

  /** Ends a `send` or a `chase`. */
  halt(): void {
    host('halt', this.id);
  }

  /** With no shape, shots pass through it. */
  setShape(shape: Shape | undefined): void {
    host('setShape', this.id, shape);
  }

  setRelevance(relevance: Relevance): void {
    host('setRelevance', this.id, relevance);
  }

  despawn(): void {
    host('despawn', this.id);
  }

  /** @internal */
  $key(): [string, number, number] {
    return ['entity', this.id, this.kind];
  }
}

type EntityClass = new (id: number, kind: number) => Entity;

const classes = new WeakMap<Kind, EntityClass>();
/** The kinds that the running rules list, by their numbers. */
export const kinds = new Map<number, Kind>();
/** This has entities that are gone too, until the server asks for a sweep. */
export const entities = new Map<number, Entity>();

/** Declares a kind of entity. Clients know it by the number `id`. List it in the arena's `kinds`. */
export function defineKind<F extends Fields = Record<never, never>>(id: number, fields: F = {} as F): Kind<F> {
  const kind = new Kind(id, fields);
  const taken = Object.keys(fields).find((key) => key in new Entity(0, id));
  if (taken) throw new TypeError(`a field cannot be named \`${taken}\`, which every entity has already`);
  const ofKind = class extends Entity {};
  Object.defineProperty(ofKind, 'name', { value: 'Entity' });
  addAccessors<Entity>(
    ofKind.prototype,
    kind,
    (holder, field) => host('get', holder.id, field),
    (holder, field, value) => host('set', holder.id, field, value),
  );
  classes.set(kind, ofKind);
  return kind;
}

export function entity(id: number, kindId = 0): Entity {
  let found = entities.get(id);
  if (!found) {
    // A misspelt field is then an error, and not a property that no client gets.
    found = Object.freeze(new (classes.get(kinds.get(kindId) as Kind) ?? Entity)(id, kindId)) as Entity;
    entities.set(id, found);
  }
  return found;
}

export function idOf(handle: Entity): number {
  if (!(handle instanceof Entity))
    throw new TypeError(`expected an entity, not ${handle === null ? null : typeof handle}`);
  return handle.id;
}

name('entity', entity);
