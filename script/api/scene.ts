// Rules for a scene: NPCs, and a say in what players do.
import { type Attribute, idOf, type Npc, npc, npcs, type Player, type Profile, player, players } from './characters.ts';
import { callback, checkCallbacks, Definition, type Entries, host } from './host.ts';
import { name } from './names.ts';
import { COMMON_CALLBACKS, type CommonRules, commonEntries, Place, type Refusal, refusalIn } from './place.ts';
import { type Json, type Payload, type Point, Received, type Vector } from './values.ts';

/** A player's message. Its bytes are whatever the client chose to send, so check them. */
export class Message extends Received {
  /** @internal */
  constructor(
    readonly sender: Player,
    /** The player or the NPC that it is for, or the whole scene, or those in the sender's view. */
    readonly to: Player | Npc | 'scene' | 'view',
    readonly kind: number,
    data: Uint8Array,
  ) {
    super(data);
  }
}

/** Where a player says that it is now. No other player has seen this yet. */
export interface Report {
  player: Player;
  from: Vector;
  to: Vector;
  /** The move goes through a wall, or leaves the floor. */
  offMap: boolean;
  tooFast: boolean;
  /** It is neither, so the server would accept it by itself. */
  sound: boolean;
}

/** Something that the rules have asked of the world, by the name of the method. */
export type Order =
  | { type: 'transfer'; player: Player; scene: number }
  | { type: 'sendBack'; player: Player }
  | { type: 'setAttribute' | 'setPrivate'; player: Player; key: string; value: Attribute | undefined }
  | { type: 'formTeam'; team: bigint; players: Player[] }
  | { type: 'openRoom'; roomType: string; players: Player[]; data: Json; seatData: Json[] };

export function orderOf(order: { player?: bigint; players?: bigint[] }): Order {
  const handles = order.players ? { players: order.players.map((id) => player(id)) } : {};
  return { ...order, ...handles, ...(order.player === undefined ? {} : { player: player(order.player) }) } as Order;
}

/** One copy of a scene. */
export class Scene extends Place {
  get zone(): number {
    return host('zone');
  }

  /** Its id in the scene table. */
  get id(): number {
    return host('id');
  }

  /** This copy's id, as the backend has it. With a counter, it makes a good key for an event. */
  get instance(): bigint {
    return host('instance');
  }

  /** This copy's line, if the scene is a main one. */
  get line(): number | undefined {
    return host('line');
  }

  /** Everyone here, in the order in which they came. */
  get players(): Player[] {
    return [...players.values()];
  }

  /** Every NPC, oldest first. */
  get npcs(): Npc[] {
    return [...npcs.values()];
  }

  /** The players within `radius` over the ground, in the order of their ids. */
  playersNear(centre: Point, radius: number): Player[] {
    return host<bigint[]>('playersNear', centre, radius).map((id) => player(id));
  }

  /** The player here who has this id. */
  player(id: bigint): Player | undefined {
    return host<boolean>('hasPlayer', id) ? player(BigInt(id)) : undefined;
  }

  /** The player here who has this account. */
  playerOf(account: string): Player | undefined {
    const id = host<bigint | undefined>('playerOf', account);
    return id === undefined ? undefined : player(id);
  }

  /** Sends a message of up to 4 KiB to everyone here who has loaded the scene. */
  announce(kind: number, data?: Payload): void {
    host('announce', kind, data, players.size);
  }

  /** Adds an NPC at the nearest place of the scene and its map. */
  spawnNpc(profile: Partial<Profile>, position: Point, facing = 0): Npc {
    return npc(host('spawnNpc', profile, position, facing), true);
  }

  /** Orders a team of up to 10 made or replaced, led by the first. With no members, it dissolves the team. */
  formTeam(team: bigint | number, members: readonly Player[]): void {
    host('formTeam', team, members.map(idOf));
  }

  /** Orders a room opened. Its players get their tokens over their streams. Only the room's rules get the data. */
  openRoom(
    roomType: string,
    seats: readonly { player: Player; side?: number; data?: unknown }[],
    data?: unknown,
  ): void {
    const byId = seats.map((seat) => ({ ...seat, player: idOf(seat.player) }));
    host('openRoom', roomType, byId, data);
  }
}

/** An empty copy of a scene has no ticks, so the timers that fall due meanwhile run when the next player enters. */
export interface SceneRules<State> extends CommonRules<Scene, State> {
  /** A player has been put in, though its client may still be loading. */
  entered?(scene: Scene, state: State, player: Player): void;
  /** A player has left for another scene, or logged out. Only its `id` can still be read. */
  exited?(scene: Scene, state: State, player: Player): void;
  /** This runs 30 times a second, after the timers. */
  tick?(scene: Scene, state: State): void;
  /** Return true to let a report stand, whatever the server's own checks have found, and false to correct it. */
  judge?(scene: Scene, state: State, report: Report): boolean;
  /** Return nothing to deliver a player's message, `'keep'` if it was only for the rules, or `refuse('why')`. */
  message?(scene: Scene, state: State, message: Message): Refusal | 'keep' | undefined;
  /** A player is about to be moved to the scene `to`. Return `refuse('why')` to keep it here. */
  transfer?(scene: Scene, state: State, player: Player, to: number): Refusal | undefined;
  /** An NPC has come to the end of its path, to where it was sent, or up to the one that it chased. */
  arrived?(scene: Scene, state: State, npc: Npc): void;
  /** No way leads there, or the one that it chased is gone. */
  unreachable?(scene: Scene, state: State, npc: Npc): void;
  /** An order was not carried out. The server logs that too. */
  refused?(scene: Scene, state: State, order: Order, why: string): void;
}

const CALLBACKS = 'entered exited judge message transfer arrived unreachable refused';

export const scene = new Scene();

/** Makes rules for a scene. Have them be the default export of the file that the scene names. */
export function defineScene<State = undefined>(rules: SceneRules<State>): Definition<State> {
  return new Definition('scene', checkCallbacks(rules, `${COMMON_CALLBACKS} ${CALLBACKS}`), sceneEntries);
}

const sceneEntries: Entries = {
  ...commonEntries(scene, () => [...players.values(), ...npcs.values()]),
  prepare(): void {
    players.clear();
    npcs.clear();
  },
  entered: (id) => void callback('entered', scene, player(id, true)),
  exited(id: bigint): void {
    const gone = player(id);
    players.delete(id);
    callback('exited', scene, gone);
  },
  judge(id: bigint, report: Report): boolean {
    const stands = callback('judge', scene, { ...report, player: player(id) });
    if (typeof stands !== 'boolean') throw new TypeError('`judge` has to return true or false');
    return stands;
  },
  message(sender: bigint, to: bigint | number | 'scene' | 'view', kind: number, data: Uint8Array): unknown {
    const audience = typeof to === 'bigint' ? player(to) : typeof to === 'number' ? npc(to) : to;
    const passage = callback('message', scene, new Message(player(sender), audience, kind, data));
    return passage === 'keep' ? { keep: true } : { refused: refusalIn(passage, 'message') };
  },
  transfer: (id, to) => refusalIn(callback('transfer', scene, player(id), to), 'transfer'),
  arrived: (id) => void callback('arrived', scene, npc(id)),
  unreachable: (id) => void callback('unreachable', scene, npc(id)),
  refused: (order, why) => void callback('refused', scene, orderOf(order), why),
};

name('scene', scene);
name('Message', Message);
