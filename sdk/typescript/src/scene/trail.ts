// One character's last few moves, and where they put it at a time. Times are in milliseconds.
import type { Vector } from '../generated/tickshard/v1/stream.js';
import { lerpFacing, lerpPosition, wrapDegrees } from '../interpolate.js';
import type { Character } from './types.js';

/** Where to draw someone now. */
export interface Pose {
  position: Vector;
  /** In degrees. On a path it is the way ahead, with 0 along z and 90 along x. */
  facing: number;
  /** The position is changing, so a walk should be animated. */
  moving: boolean;
}

type Motion = Character['motion'];

interface Move {
  /** The character sets off for this move's position at `sinceMs`, and is there at `atMs`. */
  sinceMs: number;
  atMs: number;
  motion: Motion;
}

/** Of moves that are closer together than this, as in the backlog of an outage, only the last is walked to. */
const LEAST_GAP_MS = 16;

export class Trail {
  /** The last move that has been shown, and those that have not, oldest first. */
  #past: Move;
  readonly #coming: Move[] = [];
  readonly #snapDistance: number;

  constructor(motion: Motion, atMs: number, snapDistance: number) {
    this.#past = { sinceMs: atMs, atMs, motion };
    this.#snapDistance = snapDistance;
  }

  /** What has been shown cannot change, so a character that stood sets off no earlier than `shownMs`. */
  add(motion: Motion, atMs: number, shownMs: number): void {
    this.#catchUp(shownMs);
    const last = this.#coming.at(-1);
    if (last && atMs - last.atMs < LEAST_GAP_MS) last.motion = motion;
    else this.#coming.push({ sinceMs: Math.max((last ?? this.#past).atMs, shownMs), atMs, motion });
  }

  /** `shownMs` never goes back. */
  poseAt(shownMs: number): Pose {
    this.#catchUp(shownMs);
    const [next] = this.#coming;
    if (!next || shownMs < next.sinceMs) return walk(this.#past, shownMs);
    const [from, to] = [walk(this.#past, next.sinceMs), next.motion];
    const length = distance(from.position, to.position);
    if (length > this.#snapDistance) return walk(this.#past, shownMs);
    const share = (shownMs - next.sinceMs) / (next.atMs - next.sinceMs);
    return {
      position: lerpPosition(from.position, to.position, share),
      facing: lerpFacing(from.facing, to.facing, share),
      moving: length > 0,
    };
  }

  #catchUp(shownMs: number): void {
    while (this.#coming[0] && this.#coming[0].atMs <= shownMs) this.#past = this.#coming.shift() ?? this.#past;
  }
}

/** Walks a move's path until a time. As on the server, a facing of 0 is along z, and one of 90 along x. */
function walk({ atMs, motion }: Move, timeMs: number): Pose {
  let { position, facing } = motion;
  let left = (motion.speed * (timeMs - atMs)) / 1000;
  for (const point of left > 0 ? motion.path : []) {
    const [x, z, length] = [point.x - position.x, point.z - position.z, distance(position, point)];
    if (x || z) facing = wrapDegrees((Math.atan2(x, z) * 180) / Math.PI);
    if (left < length) return { position: lerpPosition(position, point, left / length), facing, moving: true };
    position = point;
    left -= length;
  }
  return { position: { ...position }, facing, moving: false };
}

function distance(a: Vector, b: Vector): number {
  return Math.hypot(a.x - b.x, a.y - b.y, a.z - b.z);
}
