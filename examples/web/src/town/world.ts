// The world as the server has it: its own two tables and the city's map, and what src/tools/demo/city.rs adds to them.
import type { Vector } from '@tickshard/client';
import cityMap from '../../../../src/tools/demo/maps/city.tmj';
import portalTable from '../../../../src/tools/demo/portals.csv';
import sceneTable from '../../../../src/tools/demo/scenes.csv';
import { angleTo, type Box, distance, type Point, TURN } from '../geometry';

/** North is +z, and up on the screen. */
export const flat = ({ x, z }: Vector): Point => ({ x, y: -z });
export const upright = ({ x, y }: Point): Vector => ({ x, y: 0, z: -y });
/** In degrees from north, clockwise. */
export const headingTo = (from: Point, to: Point): number => ((angleTo(from, to) / TURN) * 360 + 450) % 360;

/** What is marked on the city's map, each with the box that it covers on the screen. */
export const MARKS = cityMap.layers
  .flatMap((layer) => layer.objects)
  .map(({ name, type, x, y, width, height }) => {
    const [left, right, top, bottom] = [x, x + width, -y - height, -y].map((pixels) => pixels / cityMap.tilewidth);
    return { name, type, box: { left, right, top, bottom } as Box };
  });
const gate = MARKS.find(({ name }) => name === 'gate')?.box;

export const CITY = 1;
/** What the scene table requires for the peak. */
export const PEAK_LEVEL = 10;
export const GATE = { at: { x: gate?.left ?? 0, y: gate?.top ?? 0 }, radius: 3, colour: '#ff7a59' };
export const isOnGate = (at: Point): boolean => distance(at, GATE.at) <= GATE.radius;
/** The kinds of message. The city's rules send the first, and the others are this page's own. */
export const MESSAGE = { notice: 1, chat: 2, echo: 3 };

export const SCENES = rows(sceneTable).map((cell) => ({
  id: Number(cell('id')),
  name: cell('name'),
  title: capitalised(cell('name')),
  kind: cell('kind'),
  bounds: { left: +cell('min_x'), right: +cell('max_x'), top: -cell('max_z'), bottom: -cell('min_z') },
}));

export const PORTALS = rows(portalTable).map((cell) => ({
  id: Number(cell('id')),
  title: capitalised(cell('name')),
  kind: cell('kind'),
  scene: SCENES.find((scene) => scene.name === cell('scene'))?.id,
  at: flat({ x: +cell('x'), y: 0, z: +cell('z') }),
  reach: Number(cell('reach') || 5),
  colour: cell('kind') === 'npc' ? '#5fe0c8' : '#b99cff',
}));

export type Portal = (typeof PORTALS)[number];

/** These tables have no quoted cells. */
function rows(table: string): ((column: string) => string)[] {
  const [header = [], ...rest] = table
    .trim()
    .split(/\r?\n/)
    .map((row) => row.split(','));
  return rest.map((cells) => (column) => cells[header.indexOf(column)] ?? '');
}

function capitalised(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1);
}
