// What the page and the rules say to each other.
import type { Steering } from './movement.ts';

/** The kinds of message in the town. */
export enum Say {
  /** The page asks for its player's purse. */
  Hello = 1,
  /** The page asks for an item, by its name. */
  Buy,
  /** The rules send a `Purse`. */
  Purse,
}

export interface Purse {
  gold: number;
  items: string[];
}

/** The signed attributes that the town gives a player. The dungeon gets them with the player's seat. */
export interface Papers {
  hero: string;
  /** With spaces between them. */
  items: string;
}

/** The kinds of entity in the dungeon. */
export enum Thing {
  Hero = 1,
  Slime,
  Chest,
}

export interface Outcome {
  won: boolean;
  seconds: number;
}

/** What a player does in one tick of the dungeon. */
export interface Intent extends Steering {
  strikes: boolean;
}

export function writeIntent({ x, z, strikes }: Intent): Uint8Array {
  return Uint8Array.of(x + 1, z + 1, Number(strikes));
}

/** A client can send any bytes, so this makes some sound intent of all of them. */
export function readIntent([x = 1, z = 1, strikes = 0]: Uint8Array): Intent {
  return { x: Math.sign(x - 1), z: Math.sign(z - 1), strikes: strikes > 0 };
}
