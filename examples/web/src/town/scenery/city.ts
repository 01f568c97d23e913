// The city: a square with lawns, streets to its portals, a market and a ferry landing, in open country.
// Its houses and its water are those of the server's map. The rest is only painted on.
import { type Box, boxAround, contains, direction, grown, ORIGIN, type Point, plus, TURN } from '../../geometry';
import { Ground } from '../../ground';
import { fill, grid, line, noise, oval, type Pen, polygon, ring, slab } from '../../paint';
import { GATE, MARKS } from '../world';
import { brazier, fountain, house, lamp, stall, tree } from './props';
import type { Scenery } from './scenery';
import { GRASS, paving, turf, within } from './textures';
import { scattered } from './wilds';

const MARKET = { x: 300, y: -300 };
const LANDING = { x: -900, y: 0 };
const TOWN = { left: -95, top: -112, right: 95, bottom: 66 };
const PAVED = [
  boxAround(ORIGIN, 41),
  { left: -6, top: -106, right: 6, bottom: 0 },
  { left: -66, top: -6, right: 66, bottom: 6 },
  boxAround(MARKET, 26, 19),
  boxAround(LANDING, 12),
];
const boxesOf = (type: string): Box[] => MARKS.filter((mark) => mark.type === type).map(({ box }) => box);
const WATERS = boxesOf('water');
const HOUSES = boxesOf('house');

/** The same in all four quarters. */
const mirrored = (x: number, y: number): Point[] => [-x, x].flatMap((x) => [-y, y].map((y) => ({ x, y })));

const LAWNS = mirrored(23, 16).map((centre) => boxAround(centre, 10, 6.5));
const PROPS = [
  fountain(ORIGIN),
  ...HOUSES.map(({ left, right, bottom }) => house({ x: (left + right) / 2, y: bottom })),
  ...[...mirrored(29, 14), ...mirrored(22, 19), ...mirrored(37, 37)].map(tree),
  ...[...mirrored(11, 9), ...mirrored(36, 7), ...[-7, 7].flatMap((x) => [-56, -72, -88].map((y) => ({ x, y })))].map(
    lamp,
  ),
  ...[...mirrored(19, 31), ...mirrored(28, 31)].map(stall),
  ...[...mirrored(7, 10), ...mirrored(18, 10)].map((at) => stall(plus(MARKET, at))),
  ...mirrored(8, 9).map((at) => lamp(plus(LANDING, at))),
  ...[-6.5, 6.5].flatMap((x) => [plus(GATE.at, { x, y: 0 }), { x, y: -100 }]).map(brazier),
];

export function city(bounds: Box): Scenery {
  const isOpen = (at: Point) =>
    [...PAVED, ...HOUSES, ...WATERS].every((box) => !contains(grown(box, contains(TOWN, at) ? 4 : 7), at));
  const props = (box: Box) => [...PROPS, ...scattered(box, 0.4, [tree], isOpen)];
  return { bounds, ground: new Ground(paint), props };
}

function paint(pen: Pen, box: Box): void {
  turf(pen, box, GRASS);
  for (const water of WATERS) fill(pen, '#e6d7a8', grown(water, 1.5), 7);
  for (const street of PAVED) fill(pen, '#b3a288', grown(street, 0.5), 4.5);
  within(pen, shapeOf(PAVED, 4), () => paving(pen, box, '#cdbda0', ['#e2d4b8', '#ddceb1', '#e7dac0', '#d9c9ab']));
  within(pen, shapeOf(WATERS, 6), () => {
    fill(pen, '#5ab0d6', grown(box, 1));
    for (const { x, y } of grid(box, 4)) slab(pen, '#8fd0ea', x + noise(x, y) * 2, y + noise(y, x) * 3, 1.6, 0.2, 0.1);
  });
  for (const { right: x } of WATERS) {
    polygon(pen, '#7a5238', [x - 1, -2], [x - 9, -2], [x - 12, 0], [x - 9, 2], [x - 1, 2]);
    polygon(pen, '#c08f5c', [x - 1.6, -1.4], [x - 8.8, -1.4], [x - 10.8, 0], [x - 8.8, 1.4], [x - 1.6, 1.4]);
  }

  for (const lawn of LAWNS) fill(pen, '#b3a288', grown(lawn, 0.45), 4.4);
  within(pen, shapeOf(LAWNS, 4), () => turf(pen, box, GRASS));
  line(pen, '#d9a441', 4.6, { x: 0, y: 8 }, GATE.at);
  line(pen, '#b8483f', 4, { x: 0, y: 8 }, GATE.at);
  oval(pen, '#77738a', GATE.at.x, GATE.at.y, GATE.radius + 1.3);
  paintRosette(pen);
}

function paintRosette(pen: Pen): void {
  oval(pen, '#efe4cd', 0, 0, 10.5);
  ring(pen, '#b3a288', ORIGIN, 10.5, 0.5);
  for (let ray = 0; ray < 16; ray++) {
    const corner = (rays: number, length: number): [number, number] => {
      const { x, y } = direction(((ray + rays) / 16) * TURN);
      return [x * length, y * length];
    };
    polygon(pen, ray % 2 ? '#8fb4c4' : '#dd9a74', corner(-0.5, 4.5), corner(0, ray % 2 ? 7.8 : 9.6), corner(0.5, 4.5));
  }
  oval(pen, '#c5b79e', 0, 0, 4.7);
  oval(pen, '#6cc0e0', 0, 0, 4);
  for (const radius of [1.3, 2.7]) ring(pen, '#a4dcf0', ORIGIN, radius, 0.15);
}

function shapeOf(boxes: Box[], round: number): Path2D {
  const shape = new Path2D();
  for (const { left, top, right, bottom } of boxes) shape.roundRect(left, top, right - left, bottom - top, round);
  return shape;
}
