// Every map but the city: one kind of ground, things strewn over it, and a trail between its portals.
import { type Box, boxAround, contains, crossing, grown, type Point, plus } from '../../geometry';
import { Ground } from '../../ground';
import { fill, grid, line, noise, type Pen, pick } from '../../paint';
import { brazier, lamp, type Prop, pine, rock, tree } from './props';
import type { Scenery } from './scenery';
import { paving, turf, within } from './textures';

type Kinds = [(at: Point) => Prop, ...((at: Point) => Prop)[]];

interface Look {
  surface(pen: Pen, box: Box): void;
  /** The share of the places that have a prop. */
  density: number;
  kinds: Kinds;
}

const SPACING = 10;

export const MEADOW: Look = {
  surface: (pen, box) => {
    const flowers = ['#ffffff', '#f0544f', '#8f7bf0', '#ffd93d'] as const;
    turf(pen, box, { base: '#b5d36b', patch: '#c6dc78', tuft: '#85ad4c', flowers });
  },
  density: 0.45,
  kinds: [pine('#468c63'), pine('#468c63'), tree, rock],
};
export const PEAK: Look = {
  surface: (pen, box) => turf(pen, box, { base: '#e9f1f8', patch: '#d8e5f2', tuft: '#aabdd0', flowers: ['#ffffff'] }),
  density: 0.4,
  kinds: [pine('#ffffff'), rock],
};
export const HALL: Look = {
  surface: (pen, box) => paving(pen, box, '#7d5636', ['#b58455', '#ad7c4e', '#bb8c5d']),
  density: 0.2,
  kinds: [lamp, brazier],
};
export const CRYPT: Look = {
  surface: (pen, box) => paving(pen, box, '#1f2130', ['#383b50', '#33364a', '#3e4157']),
  density: 0.3,
  kinds: [brazier, rock, rock],
};

export function wilds(bounds: Box, { surface, density, kinds }: Look, stops: Point[]): Scenery {
  const inside = new Path2D();
  inside.rect(bounds.left, bounds.top, bounds.right - bounds.left, bounds.bottom - bounds.top);
  const ground = new Ground((pen, box) => {
    fill(pen, '#1f3038', grown(box, 1));
    within(pen, inside, () => surface(pen, box));
    line(pen, '#c4b076', 6, ...stops);
    line(pen, '#e0cb94', 5, ...stops);
  });
  const isOnTrail = (at: Point) =>
    stops.some((stop, index) => crossing(boxAround(at, 7), stop, stops[index + 1] ?? stop) !== undefined);
  const isOpen = (at: Point) => contains(bounds, at) && !isOnTrail(at);
  return { bounds, ground, props: (box) => scattered(box, density, kinds, isOpen) };
}

export function scattered(box: Box, density: number, kinds: Kinds, isOpen: (at: Point) => boolean): Prop[] {
  return [...grid(box, SPACING)].flatMap(({ x, y }) => {
    const at = plus({ x, y }, { x: noise(x, y, 11), y: noise(x, y, 12) }, SPACING * 0.7);
    return noise(x, y, 13) < density && isOpen(at) ? [pick(kinds, noise(x, y, 14))(at)] : [];
  });
}
