// What a game tells a scene, and the values that events carry.
import type { DevelopmentLogin, Vector } from '../generated/tickshard/v1/stream.js';
import type { Transport } from '../transport.js';

/** A `bigint` is an integer to the server and to other clients, and a `number` is a float. */
export type Attribute = bigint | number | string | boolean;

/** Up to 1 KiB. What the ticket signed stays, and cannot be set to another value. */
export interface Profile {
  name: string;
  attributes?: Record<string, Attribute> | undefined;
}

/** Where someone is and what it is doing. Others get it to a hundredth of a unit and a tenth of a degree. */
export interface Motion {
  /** The ground is x and z. */
  position: Vector;
  /** In degrees. */
  facing: number;
  /** It has come to rest. */
  stopped?: boolean;
  /** The points that it still has to walk, the target last: at most 32. */
  path?: Vector[];
  /** Along the path, in units a second. */
  speed?: number;
}

/**
 * Someone in view. It is one object from `appeared` to `left`, whose `profile` and `motion` are replaced. A player's id
 * is a `bigint`, and an NPC's number in the scene is a `number`, so neither can be taken for the other.
 */
export type Character = (Player | Npc) & Looks;

type Player = { readonly npc: false; readonly id: bigint };
type Npc = { readonly npc: true; readonly id: number };

/** Those in view, the whole line, one in view, or a player of the line by its id. Only the rules hear for an NPC. */
export type Audience = 'view' | 'scene' | Player | Npc | bigint;

interface Looks {
  readonly profile: { name: string; attributes: Record<string, Attribute>; dropped: boolean; inBattle: boolean };
  readonly motion: Required<Motion>;
}

/** Players who transfer together. The backend, a scene's rules or the players form a team. */
export interface Team {
  readonly id: bigint;
  readonly leader: bigint;
  /** The leader and this player are among them, as are members who are not logged in. */
  readonly members: readonly bigint[];
  /** The code by which others join. Only a team that players have made has one. */
  readonly code?: string | undefined;
}

export type Destination =
  /** A portal or an NPC at which the player stands, or a minimap point. */
  | { portal: number }
  /** By default the scene that the player is in, any line, and its own guild's copy. */
  | { scene?: number; line?: number; guild?: bigint }
  /** The last main scene, position and facing. */
  | 'back';

export interface SceneOptions extends Transport {
  /** A ticket from your backend; anyone, in development mode; or the `resumeToken` of an earlier client. */
  login: { ticket: string } | { development: DevelopmentLogin } | { resume: string };
  /** By default where the player last was. */
  scene?: number | undefined;
  /**
   * Enters no scene, as in a game's menus. The player is placed in scene 0, where it sees nobody and has nothing to
   * load. It can still look for a match, and be in a team.
   */
  noScene?: boolean | undefined;
  /** From 1. By default the fullest with room. */
  line?: number | undefined;
  profile?: Profile | undefined;
  /** `poseOf` shows a move that is longer than this at once, as a teleport. By default it is 20 units. */
  snapDistance?: number | undefined;
  /**
   * Called after a `placed` whose map is not the one that was loaded last, and never twice at once. The view comes
   * when it is done, which must be within 60 s. If it fails, the player is logged out.
   */
  load?: ((map: number) => unknown) | undefined;
}
