// What the server's rules and a client both know of capture the flag. It mirrors src/tools/demo/flags/game.rs.
import type { Entity } from '@tickshard/client';
import { type Point, TURN } from '../geometry';

export const KIND = { fighter: 1, flag: 2, supplies: 3, rocket: 4 };
export const EVENT = { shot: 1, kill: 2, capture: 3, votes: 4 };
const FIELD = { alive: 0, health: 1, rockets: 2, carrier: 3, taken: 4, score: 5, shots: 6 };

export const RADIUS = 0.6;
export const SPEED = 8;
export const VIEW = 35;
export const RANGE = 18;
export const REACH = 2;
/** The commands that a fighter has to wait after a shot of either weapon. */
export const RELOAD = 8;
export const FULL = { health: 100, rockets: 3 };
export const CAPTURES = 3;
export const LENGTH_MS = 5 * 60_000;

export const SIDES = [
  { name: 'Blue', colour: '#4db2ff' },
  { name: 'Red', colour: '#ff6464' },
] as const;

export const field = (entity: Entity, name: keyof typeof FIELD): number => entity.fields[FIELD[name]] ?? 0;
export const placeOf = ({ position }: Entity): Point => ({ x: position.x, y: position.z });
export const aimOf = ({ facing }: Entity): number => (facing / 360) * TURN;
export const sideOf = (side: number | undefined) => SIDES[side ? 1 : 0];
export const isFighting = (entity: Entity): boolean => entity.kind === KIND.fighter && field(entity, 'alive') === 1;

/** One command. */
export interface Controls {
  /** Up to 1 long. */
  steer: Point;
  /** In radians. */
  aim: number;
  action?: 'rifle' | 'rocket' | 'voteToEnd' | { grab: number } | undefined;
}

export function writeControls({ steer, aim, action }: Controls): Uint8Array {
  const bytes = new DataView(new ArrayBuffer(9));
  bytes.setInt8(0, Math.round(steer.x * 127));
  bytes.setInt8(1, Math.round(steer.y * 127));
  bytes.setUint16(2, Math.round((aim / TURN) * 65_536), true);
  if (!action) return new Uint8Array(bytes.buffer, 0, 4);
  if (typeof action === 'string') {
    bytes.setUint8(4, { rifle: 1, rocket: 2, voteToEnd: 4 }[action]);
    return new Uint8Array(bytes.buffer, 0, 5);
  }
  bytes.setUint8(4, 3);
  bytes.setUint32(5, action.grab, true);
  return new Uint8Array(bytes.buffer);
}

export function readSteer(command: Uint8Array): Point {
  const [x = 0, y = 0] = Int8Array.from(command);
  return { x: x / 127, y: y / 127 };
}

/** An event's data is 32-bit words. */
export function readWords(data: Uint8Array): number[] {
  const bytes = new DataView(data.buffer, data.byteOffset, data.length);
  return Array.from({ length: data.length >> 2 }, (_, index) => bytes.getUint32(4 * index, true));
}
