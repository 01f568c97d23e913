// The shortest way round boxes, which goes from corner to corner.
import { type Box, contains, crossing, distance, grown, type Point } from '../geometry';

const CLEARANCE = 0.5;

/** The points to walk, `to` last. If that cannot be reached, it is the only one. */
export function route(from: Point, to: Point, boxes: Box[]): Point[] {
  const corners = boxes
    .map((box) => grown(box, CLEARANCE))
    .flatMap(({ left, top, right, bottom }) => [left, right].flatMap((x) => [top, bottom].map((y) => ({ x, y }))))
    .filter((corner) => !boxes.some((box) => contains(box, corner)));
  const open = [to, ...corners].map((at) => ({ at, length: Infinity, path: [to] }));
  let nearest = { at: from, length: 0, path: [] as Point[] };
  while (nearest.at !== to && nearest.length < Infinity) {
    for (const next of open) {
      const length = nearest.length + distance(nearest.at, next.at);
      if (length >= next.length || boxes.some((box) => crossing(box, nearest.at, next.at) !== undefined)) continue;
      Object.assign(next, { length, path: [...nearest.path, next.at] });
    }
    nearest = open.reduce((best, next) => (next.length < best.length ? next : best));
    open.splice(open.indexOf(nearest), 1);
  }
  return nearest.at === to ? nearest.path : [to];
}
