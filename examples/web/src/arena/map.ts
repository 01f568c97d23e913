// The field as the server has sent it, and the step by which the server moves a fighter over it.
import type { Entity, Vector, Walls } from '@tickshard/client';
import { type Box, direction, minus, ORIGIN, type Point, plus, toward } from '../geometry';
import { field, isFighting, KIND, placeOf, RADIUS, RANGE, SPEED } from './rules';

const flat = ({ x, z }: Vector): Point => ({ x, y: z });
const upright = ({ x, y }: Point, height: number): Vector => ({ x, y: height, z: y });

export class ArenaMap {
  readonly bounds: Box;
  /** The outline of the floor. */
  readonly shape = new Path2D();
  /** The height of the floor that the own fighter is on. A map may have several. */
  height = 0;
  readonly #walls: Walls;
  readonly #bases: Point[] = [];

  constructor(walls: Walls) {
    this.#walls = walls;
    const faces = walls.faces.filter(({ door }) => door === undefined);
    this.bounds = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
    for (const [index, { from, to }] of faces.entries()) {
      if (faces[index - 1]?.to !== from) this.shape.moveTo(from.x, from.z);
      this.shape.lineTo(to.x, to.z);
      const { left, top, right, bottom } = this.bounds;
      const [x, y] = [to.x, to.z];
      this.bounds = {
        left: Math.min(left, x),
        top: Math.min(top, y),
        right: Math.max(right, x),
        bottom: Math.max(bottom, y),
      };
    }
  }

  /** A flag that has not been taken shows where its side's base is. */
  watch(entities: Entity[], own: Entity): void {
    this.height = own.position.y;
    for (const flag of entities.filter((entity) => entity.kind === KIND.flag && !field(entity, 'taken'))) {
      this.#bases[flag.side ?? 0] = placeOf(flag);
    }
  }

  base(side: number | undefined): Point | undefined {
    return this.#bases[side ?? 0];
  }

  /** Where one command takes a fighter, sliding along walls. The server keeps whole hundredths. */
  walk(from: Point, steer: Point, stepS: number): Point {
    const to = rounded(plus(from, toward(ORIGIN, steer, 1), SPEED * stepS));
    return rounded(flat(this.#walls.slide(upright(from, this.height), upright(to, this.height))));
  }

  /** Where a rifle shot ends, and in whom of those on the screen. */
  trace(from: Point, aim: number, side: number | undefined, entities: Entity[]): { end: Point; victim?: Entity } {
    const way = direction(aim);
    const far = plus(from, way, RANGE);
    let length = RANGE * (this.#walls.firstWall(upright(from, this.height), upright(far, this.height)) ?? 1);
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
}

function rounded({ x, y }: Point): Point {
  const round = (length: number) => (Math.sign(length) * Math.round(Math.abs(length) * 100)) / 100;
  return { x: round(x), y: round(y) };
}
