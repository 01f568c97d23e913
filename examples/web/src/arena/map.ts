// The field and its walls, and the step by which the server moves a fighter. It mirrors `Map` in game.rs.
import type { Entity, Seat } from '@tickshard/client';
import {
  type Box,
  boxAround,
  contains,
  crossing,
  direction,
  grown,
  minus,
  ORIGIN,
  type Point,
  plus,
  toward,
} from '../geometry';
import { field, isFighting, KIND, placeOf, RADIUS, RANGE, SPEED } from './rules';

const LEAST_SIDE = 3;
/** Positions are whole hundredths, so this decides a tie as the server does, whatever the floats' error. */
const HAIR = 0.001;
/** The field reaches this far to either side, and a unit more for each fighter of a side. A base is near its end. */
const HALF_WIDTH = 25;
const BASE_INSET = 2;

/** How many fighters each side has in a match that starts with these seats. */
export function sideSizeOf(seats: Seat[]): number {
  const odd = seats.filter(({ side }) => side % 2).length;
  return Math.max(LEAST_SIDE, odd, seats.length - odd);
}

/** Once seats have come and gone they no longer tell that size, but a flag that is at its base does. */
export function sideSizeIn(entities: Entity[]): number | undefined {
  const flag = entities.find((entity) => entity.kind === KIND.flag && !field(entity, 'taken'));
  return flag && Math.round(Math.abs(flag.position.x)) + BASE_INSET - HALF_WIDTH;
}

export class ArenaMap {
  readonly bounds: Box;
  readonly walls: Box[] = [];
  readonly sideSize: number;

  constructor(sideSize: number) {
    this.sideSize = sideSize;
    this.bounds = boxAround(ORIGIN, HALF_WIDTH + sideSize, Math.round(14 + 0.6 * sideSize));
    const rows = Math.floor((this.bounds.bottom - 5) / 12);
    for (let column = 0; column < Math.floor(this.bounds.right / 12); column++) {
      for (let row = -rows; row <= rows; row++) {
        const [halfWidth, halfHeight] = (column + row) % 2 ? [2.5, 1] : [1, 2.5];
        for (const side of [-1, 1]) {
          this.walls.push(boxAround({ x: side * (6 + 12 * column), y: 12 * row }, halfWidth, halfHeight));
        }
      }
    }
  }

  base(side: number | undefined): Point {
    return { x: side ? this.bounds.right - BASE_INSET : this.bounds.left + BASE_INSET, y: 0 };
  }

  /** Where one command takes a fighter, sliding along walls. */
  walk(from: Point, steer: Point, stepS: number): Point {
    const to = plus(from, toward(ORIGIN, steer, 1), SPEED * stepS);
    const tries = [to, { ...from, x: to.x }, { ...from, y: to.y }].map(({ x, y }) => ({
      x: rounded(x),
      y: rounded(y),
    }));
    return tries.find((spot) => this.#isFree(spot)) ?? from;
  }

  /** Where a rifle shot ends, and in whom of those on the screen. */
  trace(from: Point, aim: number, side: number | undefined, entities: Entity[]): { end: Point; victim?: Entity } {
    const way = direction(aim);
    const far = plus(from, way, RANGE);
    let length = RANGE * Math.min(...[...this.walls.map((wall) => crossing(wall, from, far) ?? 1), 1]);
    let victim: Entity | undefined;
    for (const enemy of entities.filter((it) => isFighting(it) && it.side !== side)) {
      const { x, y } = minus(placeOf(enemy), from);
      const [along, beside] = [way.x * x + way.y * y, way.x * y - way.y * x];
      if (Math.abs(beside) > RADIUS) continue;
      const halfChord = Math.sqrt(RADIUS ** 2 - beside ** 2);
      if (along + halfChord < 0 || along - halfChord > length) continue;
      length = Math.max(along - halfChord, 0);
      victim = enemy;
    }
    return { end: plus(from, way, length), victim };
  }

  #isFree(at: Point): boolean {
    const isInside = contains(grown(this.bounds, HAIR - RADIUS), at);
    return isInside && !this.walls.some((wall) => contains(grown(wall, RADIUS - HAIR), at));
  }
}

function rounded(length: number): number {
  return (Math.sign(length) * Math.round(Math.abs(length) * 100)) / 100;
}
