// A scene's players and NPCs, as handles. There is one handle for each, so handles can be compared and used as keys.
import { host } from './host.ts';
import { Handle, name } from './names.ts';
import type { Payload, Point, Vector } from './values.ts';

export type Attribute = number | bigint | string | boolean;

/** How a player or an NPC looks to others, in at most 1 KiB. */
export interface Profile {
  name: string;
  attributes: Record<string, Attribute>;
}

/** A player in this copy of the scene. Once it has left, all but `id` and `exists` throw. */
export class Player extends Handle {
  /** @internal */
  constructor(
    /** The number that clients know it by. */
    readonly id: bigint,
  ) {
    super();
  }

  get exists(): boolean {
    return host('hasPlayer', this.id);
  }

  /** Where it last reported itself. */
  get position(): Readonly<Vector> {
    return host('position', this.id);
  }

  /** Its client may have chosen any part of this that is not `signed`. */
  get profile(): Profile & { dropped: boolean; inBattle: boolean } {
    return host('profile', this.id);
  }

  /** The id by which the backend knows the player. Keep it from other players. */
  get account(): string {
    return host('account', this.id);
  }

  /** An attribute that the ticket, the backend or rules gave the player. */
  signed(key: string): Attribute | undefined {
    return host('signed', this.id, key);
  }

  /** Sends a message of up to 4 KiB, which follows the player through a resume. */
  tell(kind: number, data?: Payload): void {
    host('tell', this.id, kind, data);
  }

  /** Gives the player a top speed of its own until it leaves, or takes that away. */
  setTopSpeed(speed: number | undefined): void {
    host('setTopSpeed', this.id, speed);
  }

  /** Orders a signed attribute set or removed, until the player next logs in. That takes a few milliseconds. */
  setAttribute(key: string, value: Attribute | undefined): void {
    host('setAttribute', this.id, key, value);
  }

  /** Like `setAttribute`, for an attribute that no other player sees. */
  setPrivate(key: string, value: Attribute | undefined): void {
    host('setPrivate', this.id, key, value);
  }

  /** Orders the player sent to a scene: to its spawn or to a `position`, alone or with its `team`. */
  transfer(scene: number, options: { position?: Point; team?: boolean } = {}): void {
    host('transfer', this.id, scene, options);
  }

  /** Orders the player sent back to its last main scene. */
  sendBack(options: { team?: boolean } = {}): void {
    host('sendBack', this.id, options);
  }

  /** @internal */
  $key(): [string, bigint, boolean] {
    return ['player', this.id, players.get(this.id) === this];
  }
}

/** A character that the rules move. Once it is removed, all but `id` and `exists` throw. */
export class Npc extends Handle {
  /** @internal */
  constructor(
    /** A scene never uses an id twice. */
    readonly id: number,
  ) {
    super();
  }

  get exists(): boolean {
    return host('hasNpc', this.id);
  }

  /** Where it was at the last tick. */
  get position(): Readonly<Vector> {
    return host('npcPosition', this.id);
  }

  setProfile(profile: Partial<Profile>): void {
    host('setProfile', this.id, profile);
  }

  /** Has it walk up to 32 points at `speed` units a second, whatever walls are in the way. */
  walk(path: readonly Point[], speed: number): void {
    host('walk', this.id, path, speed);
  }

  /** Has it walk the shortest way. The rules then hear `arrived` or `unreachable`. */
  send(to: Point, speed: number): void {
    host('send', this.id, to, speed);
  }

  /** Like `send`, but it follows a player or another NPC until it is `within` so many units. */
  chase(target: Player | Npc, speed: number, within: number): void {
    host('chase', this.id, target instanceof Npc ? target.id : idOf(target), speed, within);
  }

  halt(): void {
    host('walk', this.id, [], 1);
  }

  remove(): void {
    host('remove', this.id);
    npcs.delete(this.id);
  }

  /** @internal */
  $key(): [string, number, boolean] {
    return ['npc', this.id, npcs.has(this.id)];
  }
}

/** Those who are in the scene now. */
export const players = new Map<bigint, Player>();
export const npcs = new Map<number, Npc>();

export function player(id: bigint, isHere = false): Player {
  const found = players.get(id) ?? (Object.freeze(new Player(id)) as Player);
  if (isHere) players.set(id, found);
  return found;
}

export function npc(id: number, isHere = false): Npc {
  const found = npcs.get(id) ?? (Object.freeze(new Npc(id)) as Npc);
  if (isHere) npcs.set(id, found);
  return found;
}

export function idOf(handle: Player): bigint {
  if (!(handle instanceof Player))
    throw new TypeError(`expected a player, not ${handle === null ? null : typeof handle}`);
  return handle.id;
}

name('player', (id: string, isHere: boolean) => (isHere ? player(BigInt(id), true) : new Player(BigInt(id))));
name('npc', npc);
