// What a map looks like. The server knows only where its walls are.
import { type Box, boxAround, ORIGIN } from '../../geometry';
import type { Ground } from '../../ground';
import { PORTALS, SCENES } from '../world';
import { city } from './city';
import type { Prop } from './props';
import { CRYPT, HALL, MEADOW, PEAK, wilds } from './wilds';

export interface Scenery {
  bounds: Box;
  ground: Ground;
  /** At least those that stand in the box. */
  props(box: Box): Prop[];
}

const LOOKS = new Map([
  ['peak', PEAK],
  ['guild hall', HALL],
  ['crypt', CRYPT],
]);

export function sceneryOf(map: number): Scenery {
  const { name = '', bounds = boxAround(ORIGIN, 100_000) } = SCENES.find((scene) => scene.id === map) ?? {};
  const stops = PORTALS.filter(({ scene, kind }) => scene === map && kind !== 'minimap').map(({ at }) => at);
  return name === 'city' ? city(bounds) : wilds(bounds, LOOKS.get(name) ?? MEADOW, stops);
}
