// Packed moves. Lengths stay in whole hundredths here, so that differences add up exactly.
import { atMost, PATH_POINTS } from '../limits.js';
import { Reader } from './bytes.js';

export type Hundredths = readonly [x: number, y: number, z: number];

export interface PackedMove {
  entity: number;
  facingTenths: number;
  stopped: boolean;
  /** From the entity's previous position. */
  offset: Hundredths;
  speedHundredths: number;
  /** Each from the one before, and the first from the position. */
  path: Hundredths[];
}

const FACING = 0xfff;
const STOPPED = 1 << 12;
const HAS_Y = 1 << 13;
const HAS_PATH = 1 << 14;

export function readMoves(bytes: Uint8Array): PackedMove[] {
  const reader = new Reader(bytes);
  const moves = [];
  while (!reader.done) moves.push(readMove(reader));
  return moves;
}

function readMove(reader: Reader): PackedMove {
  const entity = reader.varint();
  const head = reader.u16();
  const offset: Hundredths = [reader.zigzag(), head & HAS_Y ? reader.zigzag() : 0, reader.zigzag()];
  const speedHundredths = head & HAS_PATH ? reader.varint() : 0;
  const count = head & HAS_PATH ? reader.varint() : 0;
  atMost('the number of points in a path', count, PATH_POINTS);
  const path = Array.from({ length: count }, (): Hundredths => [reader.zigzag(), reader.zigzag(), reader.zigzag()]);
  return { entity, facingTenths: head & FACING, stopped: (head & STOPPED) !== 0, offset, speedHundredths, path };
}
