// The shortest way round the walls, which goes from tip to tip.
import type { Walls } from '@tickshard/client';
import { distance, minus, ORIGIN, type Point, plus, toward } from '../geometry';
import { flat, upright } from './world';

const CLEARANCE = 0.3;
/** A click is never far, so the tips beyond this are left out. */
const REACH = 250;

/** The points to walk, `to` last. If that cannot be reached, it is the only one. */
export function route(from: Point, to: Point, walls: Walls): Point[] {
  const isClear = (start: Point, end: Point) => distance(flat(walls.slide(upright(start), upright(end))), end) < 0.01;
  const tips = tipsOf(walls).filter((tip) => distance(tip, from) < REACH);
  const open = [to, ...tips].map((at) => ({ at, length: Infinity, path: [to] }));
  let nearest = { at: from, length: 0, path: [] as Point[] };
  const estimate = ({ at, length }: typeof nearest) => length + distance(at, to);
  while (nearest.at !== to && nearest.length < Infinity) {
    for (const next of open) {
      const length = nearest.length + distance(nearest.at, next.at);
      if (length < next.length && isClear(nearest.at, next.at)) {
        Object.assign(next, { length, path: [...nearest.path, next.at] });
      }
    }
    nearest = open.reduce((best, next) => (estimate(next) < estimate(best) ? next : best));
    open.splice(open.indexOf(nearest), 1);
  }
  return nearest.at === to ? nearest.path : [to];
}

/** A spot a little way out from the end of each wall, on the side of the floor. */
function tipsOf(walls: Walls): Point[] {
  return walls.lines.map(({ from, to }) => {
    const along = toward(ORIGIN, minus(flat(to), flat(from)), CLEARANCE);
    // The screen mirrors the map, so the floor is on the other side here.
    return plus(plus(flat(to), along, 0.4), { x: along.y, y: -along.x });
  });
}
