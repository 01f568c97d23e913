// Someone else in a scene. Moves come ten times a second, so it is shown a little in the past, between two of them.
import type { Character } from '@tickshard/client';
import { between, clamp, distance, type Point, toward } from '../geometry';
import type { Figure } from './figure';
import { flat, headingTo } from './world';

const SEND_MS = 100;
const BEHIND_MS = 160;
/** Smooths over moves that come unevenly. */
const EASE_S = 0.05;
/** Nobody walks this far between two moves. */
const JUMP = 20;

interface Move {
  cameMs: number;
  motion: Character['motion'];
}

export class Puppet implements Figure {
  at: Point;
  facing: number;
  moving = false;
  #past: Move;
  readonly #coming: Move[] = [];

  constructor({ motion }: Character) {
    this.#past = { cameMs: performance.now(), motion };
    this.at = flat(motion.position);
    this.facing = motion.facing;
  }

  hear({ motion }: Character): void {
    const cameMs = performance.now();
    this.#coming.push({ cameMs, motion });
    // A hidden tab has no frames to do this.
    this.#catchUp(cameMs - BEHIND_MS);
  }

  step(nowMs: number, elapsedS: number): void {
    this.#catchUp(nowMs - BEHIND_MS);
    const to = this.#placeAt(nowMs - BEHIND_MS);
    const gap = distance(this.at, to);
    this.moving = gap > 0.03;
    if (this.moving) this.facing = headingTo(this.at, to);
    this.at = gap > JUMP ? to : between(this.at, to, 1 - Math.exp(-elapsedS / EASE_S));
  }

  #catchUp(shownMs: number): void {
    while (this.#coming[0] && this.#coming[0].cameMs <= shownMs) this.#past = this.#coming.shift() ?? this.#past;
  }

  #placeAt(shownMs: number): Point {
    const { cameMs, motion } = this.#past;
    // An NPC's whole walk comes as one move, with a path.
    let at = flat(motion.position);
    let length = (motion.speed * Math.max(shownMs - cameMs, 0)) / 1000;
    for (const point of motion.path.map(flat)) {
      const next = toward(at, point, length);
      length = Math.max(length - distance(at, point), 0);
      at = next;
    }
    const [later] = this.#coming;
    if (!later || motion.path.length) return at;
    const to = flat(later.motion.position);
    const spanMs = clamp(later.cameMs - cameMs, 1, SEND_MS * 1.5);
    return distance(at, to) > JUMP ? at : between(at, to, clamp(1 - (later.cameMs - shownMs) / spanMs, 0, 1));
  }
}
