// Points and boxes on the ground, in the game's units. As on a canvas, y grows downward.

export interface Point {
  x: number;
  y: number;
}

export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export const TURN = 2 * Math.PI;
export const ORIGIN: Point = { x: 0, y: 0 };

export const plus = (a: Point, b: Point, times = 1): Point => ({ x: a.x + b.x * times, y: a.y + b.y * times });
export const minus = (a: Point, b: Point): Point => plus(a, b, -1);
export const distance = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);
export const between = (a: Point, b: Point, share: number): Point => plus(a, minus(b, a), share);
export const angleTo = (from: Point, to: Point): number => Math.atan2(to.y - from.y, to.x - from.x);
export const direction = (angle: number): Point => ({ x: Math.cos(angle), y: Math.sin(angle) });
const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);

/** Goes no further than `to`. */
export function toward(from: Point, to: Point, length: number): Point {
  const gap = distance(from, to);
  return gap <= length ? to : between(from, to, length / gap);
}

export function boxAround({ x, y }: Point, halfWidth: number, halfHeight = halfWidth): Box {
  return { left: x - halfWidth, top: y - halfHeight, right: x + halfWidth, bottom: y + halfHeight };
}

export function grown({ left, top, right, bottom }: Box, by: number): Box {
  return { left: left - by, top: top - by, right: right + by, bottom: bottom + by };
}

/** The edge is outside. */
export function contains(box: Box, { x, y }: Point): boolean {
  return x > box.left && x < box.right && y > box.top && y < box.bottom;
}

export function nearestIn(box: Box, { x, y }: Point): Point {
  return { x: clamp(x, box.left, box.right), y: clamp(y, box.top, box.bottom) };
}

/** The share of a segment that lies before a box, if it meets that. */
export function crossing(box: Box, from: Point, to: Point): number | undefined {
  const way = minus(to, from);
  const xs = [(box.left - from.x) / way.x, (box.right - from.x) / way.x];
  const ys = [(box.top - from.y) / way.y, (box.bottom - from.y) / way.y];
  const enter = Math.max(Math.min(...xs), Math.min(...ys), 0);
  return enter <= Math.min(Math.max(...xs), Math.max(...ys), 1) ? enter : undefined;
}
