// The plain values that pass between a script and the server.
import { host } from './host.ts';

/** A position or a direction, in the game's own units. The ground is `x` and `z`. */
export interface Vector {
  x: number;
  y: number;
  z: number;
}

/** A vector that you give the server. If `y` is left out, it is 0. */
export interface Point {
  x: number;
  y?: number;
  z: number;
}

export interface Quaternion {
  x: number;
  y: number;
  z: number;
  w: number;
}

/** JSON that the server gives you, typed as `JSON.parse` would. */
// biome-ignore lint/suspicious/noExplicitAny: only the game knows what its JSON holds.
export type Json = any;

/** A `Uint8Array` is sent as it is. Anything else is sent as JSON, in which a `bigint` becomes a text. */
export type Payload = Uint8Array | object | string | number | boolean | null;

export type Presence = 'online' | 'joining' | 'away' | 'dropped' | 'offline' | 'left';

/** Bytes from a client, which may have sent anything at all. */
export class Received {
  declare readonly data: Uint8Array;

  constructor(data: Uint8Array) {
    this.data = data;
  }

  /** The bytes as UTF-8. */
  text(): string {
    return host('decode', this.data);
  }

  /** The bytes as JSON, or `undefined` if they are not JSON. Check its shape before you use it. */
  json(): unknown {
    return host('parse', this.data);
  }
}
