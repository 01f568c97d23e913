// Rules for an arena: the game runs on the server, and clients send commands and are sent state.
import { Entity, entities, entity, idOf, kinds, type Relevance, type Shape } from './entity.ts';
import { addAccessors, type Fields, Kind, type Values } from './fields.ts';
import { callback, checkCallbacks, Definition, type Entries, host, running } from './host.ts';
import { Handle, name } from './names.ts';
import { COMMON_CALLBACKS, type CommonRules, commonEntries, Place, type Refusal, refusalIn } from './place.ts';
import { type Json, type Payload, type Point, type Presence, Received, type Vector } from './values.ts';

/** Who has a seat. This is a copy, which does not change. */
export interface Occupant {
  zone: number;
  id: bigint;
  /** The id by which the backend knows the player. Keep it from other players. */
  account: string;
  side: number;
  presence: Presence;
  /** What the player's client sent with `ready`, once it has. */
  loadout: Uint8Array | undefined;
  /** What the backend or a scene's rules gave the seat, or null. */
  data: Json;
}

const SUBTICKS = 256;

/** What a player did in one tick of its client. Its bytes are whatever the client chose to send, so check them. */
export class Command extends Received {
  declare readonly seat: number;
  /** The seat's commands are numbered from 0. */
  declare readonly number: number;
  /** @internal What the server needs to judge an act by: three times in subticks, and the client's target. */
  declare readonly timing: [seen: number, made: number, ...number[]];

  /** @internal */
  constructor(seat: number, number: number, data: Uint8Array, timing: Command['timing']) {
    super(data);
    this.seat = seat;
    this.number = number;
    this.timing = timing;
  }

  /** The `time` at which the client showed the other entities. */
  get seen(): number {
    return (this.timing[0] / SUBTICKS) * arena.step;
  }

  /** The `time` at which the client made the command. */
  get made(): number {
    return (this.timing[1] / SUBTICKS) * arena.step;
  }

  /** This command as something that an entity does, so that a shot or a claim is judged as its client saw it. */
  act(by: Entity): Act {
    return { by, command: this };
  }
}

/** Who shoots or claims. An entity by itself acts now, as suits one that no client commands. */
export type Act = Entity | { by: Entity; command: Command };

/** A shot never hits the entity that fired it. By default it passes through that entity's side, too. */
export type Targets = 'enemies' | 'all';

export interface Hit {
  /** This is undefined for a wall. */
  entity: Entity | undefined;
  position: Vector;
}

export type Audience = 'all' | { side: number } | { seat: number } | { seeing: Entity };

export interface SpawnOptions {
  /** A seat. The entity is on its side, unless it is given another. */
  owner?: number;
  side?: number;
  shape?: Shape;
  relevance?: Relevance;
  /** Lets the entity be anywhere within the bounds, whatever the map has there. */
  flying?: boolean;
}

/** The kind in which the server keeps the room's own fields. */
const ROOM_KIND = 0xffff_ffff;

/** The room's fields, or one side's or one seat's values of them. */
class Holder extends Handle {
  constructor(readonly $: [side: number | undefined, seat: number | undefined]) {
    super();
  }

  $key(): [string, ...unknown[]] {
    return ['holder', ...this.$];
  }
}

let RoomHolder = Holder;

function holder<T>(side?: number | null, seat?: number | null): T {
  return Object.freeze(new RoomHolder([side ?? undefined, seat ?? undefined])) as T;
}

function actOf(act: Act): unknown[] {
  if (act instanceof Entity || !(act?.command instanceof Command)) return [idOf(act as Entity)];
  return [idOf(act.by), act.command.seat, act.command.number, ...act.command.timing];
}

function hitOf(hit: { entity?: number; position: Vector }): Hit {
  return { entity: hit.entity === undefined ? undefined : entity(hit.entity), position: hit.position };
}

/** One room. `Room` is the fields of the room itself. */
export class Arena<Room extends Fields = Record<never, never>> extends Place {
  /** The room's id, as the backend has it. */
  get id(): bigint {
    return host('id');
  }

  /** The key that the backend created the room with. */
  get key(): string | undefined {
    return host('key');
  }

  /** A copy of the data that the room was created with, or null. */
  get data(): Json {
    return host('data');
  }

  /** The length of a tick, in seconds. */
  get step(): number {
    return host('step');
  }

  /** Every seat's number, in order. That includes the seats whose players have left. */
  get seats(): number[] {
    return host('seats');
  }

  player(seat: number): Occupant {
    return host('player', seat);
  }

  /** The room's fields that are for all. */
  get fields(): Values<Room, 'all'> {
    return holder();
  }

  /** A side's own values of the room's fields that are `forSide`. */
  sideFields(side: number): Values<Room, 'side'> {
    return holder(side ?? Number.NaN);
  }

  /** A seat's own values of the room's fields that are `forOwner`. */
  seatFields(seat: number): Values<Room, 'owner'> {
    return holder(undefined, seat ?? Number.NaN);
  }

  /** Adds an entity, at the nearest point within the bounds and over the map. */
  spawn<F extends Fields>(kind: Kind<F>, position: Point, options: SpawnOptions = {}): Entity & Values<F> {
    if (!kind || kinds.get(kind.id) !== kind)
      throw new TypeError("spawn: expected a kind that the arena's `kinds` list");
    return entity(host('spawn', kind.id, position, options), kind.id) as Entity & Values<F>;
  }

  /** The entity that clients know by this id, unless it is gone. */
  entity(id: number): Entity | undefined {
    return entities.has(id) && host<boolean>('exists', id) ? entity(id) : undefined;
  }

  /** Every entity, or every entity of one kind. The oldest comes first. */
  entities<F extends Fields = Record<never, never>>(kind?: Kind<F>): (Entity & Values<F>)[] {
    return host<number[]>('entities', kind?.id).map((id) => entity(id) as Entity & Values<F>);
  }

  /** The same, of those that are within `radius` over the ground. */
  near<F extends Fields = Record<never, never>>(centre: Point, radius: number, kind?: Kind<F>): (Entity & Values<F>)[] {
    return host<number[]>('near', centre, radius, kind?.id).map((id) => entity(id) as Entity & Values<F>);
  }

  /**
   * Makes an entity the one from which a seat sees, and which its client predicts. With `byClient`, that client moves
   * it, at up to so many units a second.
   */
  control(seat: number, hero: Entity, byClient?: { speed: number; verticalSpeed: number }): void {
    host('control', seat, idOf(hero), byClient);
  }

  /** Sets how far over the ground a seat sees. Until this is called, that is 50 units, on a grid. */
  setView(radius: number, index: 'grid' | 'quadtree' = 'grid'): void {
    host('setView', radius, index);
  }

  /** Whether a seat had an entity in view after the last tick, and may still see it. */
  sees(seat: number, other: Entity): boolean {
    return host('sees', seat, idOf(other));
  }

  /** Keeps entities within a box. */
  setBounds(low: Point, high: Point): void {
    host('setBounds', low, high);
  }

  /** Adds a box that stops shots, claims and the clients that move themselves, but not `moveTo`. */
  addWall(low: Point, high: Point): void {
    host('addWall', low, high);
  }

  /** Has the room played on another map of the config. Call it in `start`, before any spawn. */
  setMap(mapName: string): void {
    host('setMap', mapName);
  }

  get mapName(): string | undefined {
    return host('mapName');
  }

  /** Finds the first thing between `from` and `to`, with every entity where the shooter saw it. */
  shoot(act: Act, from: Point, to: Point, targets: Targets = 'enemies'): Hit | undefined {
    const hit = host<{ position: Vector } | undefined>('shoot', actOf(act), from, to, targets);
    return hit && hitOf(hit);
  }

  /** Has an entity fly at `velocity` units a second. It is removed at its `impact`, or after so many `seconds`. */
  launch(act: Act, bullet: Entity, velocity: Point, seconds: number, targets: Targets = 'enemies'): void {
    host('launch', actOf(act), idOf(bullet), velocity, seconds, targets);
  }

  /** Claims an object, and returns false if it is out of `reach` or of sight. The first to claim is `claimed`. */
  claim(act: Act, object: Entity, reach: number): boolean {
    return host('claim', actOf(act), idOf(object), reach);
  }

  /** Sends an event of up to 4 KiB. Events arrive once and in order, and wait for a seat that has dropped. */
  tell(audience: Audience, kind: number, data?: Payload): void {
    const isByEntity = typeof audience === 'object' && audience && 'seeing' in audience;
    host('tell', isByEntity ? { seeing: idOf(audience.seeing) } : audience, kind, data);
  }

  /** A locked room takes no newcomers. */
  setLocked(locked: boolean): void {
    host('setLocked', locked);
  }

  /** Sets up to 1 KiB of JSON that the list of public rooms shows with this room. */
  publish(data: unknown): void {
    host('publish', data);
  }

  /** Ends the match with this tick. The backend and every client get `result`, of up to 4 KiB. */
  finish(result?: Payload): void {
    host('finish', result);
  }

  /** Sets up to 256 KiB of JSON that only the backend gets, even if the room is aborted. */
  setResultData(data: unknown): void {
    host('setResultData', data);
  }
}

/**
 * Each tick brings, in this order: newcomers and what the backend says; changes of presence; commands; timers; `tick`;
 * paths and arrivals; impacts; decided claims; in the last tick `ending`; and changes of view.
 */
export interface ArenaRules<State, Room extends Fields> extends CommonRules<Arena<Room>, State> {
  /** The kinds of entity that the rules spawn. */
  kinds?: readonly Kind[];
  /** The room's own fields, which every seat gets whatever it has in view. */
  fields?: Room;
  /** A client makes one command for each tick, though after a delay several may come in the same tick. */
  command?(arena: Arena<Room>, state: State, command: Command): void;
  /** The game takes its own step. */
  tick?(arena: Arena<Room>, state: State): void;
  /** A seat dropped, went offline, left or came back. Its entities stay until the rules remove them. */
  presence?(arena: Arena<Room>, state: State, seat: number, presence: Presence): void;
  /** The backend asks for a seat. Here the arena can only be read. With no `admit`, only replacements get in. */
  admit?(arena: Arena<Room>, state: State, newcomer: Occupant, replaces: number | undefined): Refusal | undefined;
  /** A newcomer has got a seat. If it has `replaced` a player, it owns and controls all that this player did. */
  joined?(arena: Arena<Room>, state: State, seat: number, replaced: Occupant | undefined): void;
  /** The room is about to be aborted, as for `'time_limit'`. Rules that `finish` now give it a verdict instead. */
  ending?(arena: Arena<Room>, state: State, reason: string): void;
  /** An entity has come to where it was sent, or up to the one that it chased. */
  arrived?(arena: Arena<Room>, state: State, entity: Entity): void;
  /** No way leads there, or the one that it chased is gone. */
  unreachable?(arena: Arena<Room>, state: State, entity: Entity): void;
  /** A bullet has hit something, and is removed after this call. Its shooter may be gone by now. */
  impact?(arena: Arena<Room>, state: State, bullet: Entity, shooter: Entity, hit: Hit): void;
  /** A contest of claims is decided. */
  claimed?(arena: Arena<Room>, state: State, object: Entity, winner: Entity): void;
  enteredView?(arena: Arena<Room>, state: State, seat: number, entity: Entity): void;
  /** An entity has left a seat's view, or is gone. */
  exitedView?(arena: Arena<Room>, state: State, seat: number, entity: Entity): void;
}

const CALLBACKS = 'command presence admit joined ending arrived unreachable impact claimed enteredView exitedView';

export const arena = new Arena();

/** Makes rules for an arena. Have them be the default export of the file that a room type names. */
export function defineArena<State = undefined, Room extends Fields = Record<never, never>>(
  rules: ArenaRules<State, Room>,
): Definition<State> {
  const callbacks = checkCallbacks(rules, `${COMMON_CALLBACKS} ${CALLBACKS}`, ['kinds', 'fields']);
  const [own, room] = [rules.kinds ?? [], new Kind(ROOM_KIND, rules.fields ?? {})];
  if (!own.every((kind) => kind instanceof Kind)) throw new TypeError('each of `kinds` has to come from defineKind');
  const OwnHolder = class extends Holder {};
  addAccessors<Holder>(
    OwnHolder.prototype,
    room,
    ({ $ }, field) => host('get', $, field),
    ({ $ }, field, value) => host('set', $, field, value),
  );
  return new Definition('arena', callbacks, {
    ...arenaEntries,
    prepare(): void {
      RoomHolder = OwnHolder;
      entities.clear();
      kinds.clear();
      for (const kind of own) kinds.set(kind.id, kind);
    },
    declarations: () => [...own, room].map(({ id, declaration }) => [id, declaration]),
  });
}

const arenaEntries: Entries = {
  ...commonEntries(arena, () => [...entities.values()]),
  command(seat, number, data, seen, made, unlimited, target): void {
    const command = new Command(seat, number, data, [seen, made, unlimited, target]);
    running.definition.callbacks.command(arena, running.state, command);
  },
  presence: (seat, presence) => void callback('presence', arena, seat, presence),
  admit: (newcomer, replaces) => refusalIn(callback('admit', arena, newcomer, replaces), 'admit'),
  joined: (seat, replaced) => void callback('joined', arena, seat, replaced),
  ending: (reason) => void callback('ending', arena, reason),
  arrived: (id) => void callback('arrived', arena, entity(id)),
  unreachable: (id) => void callback('unreachable', arena, entity(id)),
  impact: (bullet, shooter, hit) => void callback('impact', arena, entity(bullet), entity(shooter), hitOf(hit)),
  claimed: (object, winner) => void callback('claimed', arena, entity(object), entity(winner)),
  enteredView: (seat, id) => void callback('enteredView', arena, seat, entity(id)),
  exitedView: (seat, id) => void callback('exitedView', arena, seat, entity(id)),
  /** Forgets the handles of the entities that are gone. */
  sweep(): number {
    const living = arena.entities();
    entities.clear();
    for (const handle of living) entities.set(handle.id, handle);
    return living.length;
  },
};

name('arena', arena);
name('holder', holder);
name('Command', Command);
