// How a hero moves. The page and the dungeon's rules both import this, so the page predicts what the server will do.
import type { Vector } from 'tickshard';

/** In tiles a second. */
const WALK = 5;

/** Which way a player steers. Each part is -1, 0 or 1. */
export interface Steering {
  x: number;
  z: number;
}

export function speedWith(items: readonly string[]): number {
  return items.includes('boots') ? WALK * 1.4 : WALK;
}

/** Where a hero would be after so many seconds. The caller lets that slide along the walls. */
export function step(from: Vector, steering: Steering, speed: number, seconds: number): Vector {
  const stride = (speed * seconds) / (Math.hypot(steering.x, steering.z) || 1);
  return { x: from.x + steering.x * stride, y: from.y, z: from.z + steering.z * stride };
}

/** In degrees, where 0 is along z. A hero who stands still keeps its facing. */
export function facingOf(steering: Steering, before: number): number {
  return steering.x || steering.z ? (Math.atan2(steering.x, steering.z) * 180) / Math.PI : before;
}

export function distance(a: Vector, b: Vector): number {
  return Math.hypot(a.x - b.x, a.z - b.z);
}
