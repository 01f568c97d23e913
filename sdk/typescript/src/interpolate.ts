// What lies a share of the way from one value to another. The share is from 0 to 1.
import type { Vector } from './generated/tickshard/v1/stream.js';
import type { Quaternion } from './wire/values.js';

export function lerp(from: number, to: number, share: number): number {
  return from + (to - from) * share;
}

export function lerpPosition(from: Vector, to: Vector, share: number): Vector {
  return { x: lerp(from.x, to.x, share), y: lerp(from.y, to.y, share), z: lerp(from.z, to.z, share) };
}

/** Turns the short way. */
export function lerpFacing(from: number, to: number, share: number): number {
  return wrapDegrees(from + (wrapDegrees(to - from + 180) - 180) * share);
}

/** Turns the short way. A quaternion and its negative are the same rotation, and the nearer of the two is taken. */
export function lerpRotation(from: Quaternion, to: Quaternion, share: number): Quaternion {
  const sign = from.x * to.x + from.y * to.y + from.z * to.z + from.w * to.w < 0 ? -1 : 1;
  const part = (axis: keyof Quaternion) => lerp(from[axis], to[axis] * sign, share);
  const [x, y, z, w] = [part('x'), part('y'), part('z'), part('w')];
  const length = Math.hypot(x, y, z, w);
  return { x: x / length, y: y / length, z: z / length, w: w / length };
}

export function wrapDegrees(degrees: number): number {
  return ((degrees % 360) + 360) % 360;
}
