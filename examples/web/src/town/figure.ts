// A little person, drawn from its feet up.
import { type Point, TURN } from '../geometry';
import { oval, type Pen, placed, SHADOW, slab } from '../paint';

export interface Figure {
  readonly at: Point;
  /** In degrees from north, clockwise. */
  readonly facing: number;
  readonly moving: boolean;
}

export const FIGURE_HEIGHT = 3.9;
const SKIN = '#f6cfa6';
const DARK = '#3b3242';

export function drawFigure(
  pen: Pen,
  { at, facing, moving }: Figure,
  colour: string,
  hat: boolean,
  nowMs: number,
): void {
  const stride = moving ? Math.sin(nowMs / 80) : 0;
  const east = Math.sin((facing / 360) * TURN);
  // One who stands turns to the camera.
  const showsBack = moving && Math.cos((facing / 360) * TURN) > 0.5;
  placed(pen, at, () => {
    oval(pen, SHADOW, 0, 0, 1.1, 0.42);
    for (const side of [-1, 1]) slab(pen, DARK, side * 0.36 - 0.24, -0.9, 0.48, 0.85 + side * stride * 0.25, 0.2);
    pen.translate(0, -Math.abs(stride) * 0.14);
    for (const side of [-1, 1]) oval(pen, SKIN, side * 0.88, -1.15 - side * stride * 0.22, 0.24);
    slab(pen, colour, -0.78, -2.15, 1.56, 1.6, 0.55);
    slab(pen, '#00000030', -0.78, -1.15, 1.56, 0.22);
    oval(pen, '#5b3d2e', 0, -2.8, 0.88);
    if (!showsBack) {
      oval(pen, SKIN, east * 0.16, -2.58, 0.72, 0.62);
      for (const side of [-1, 1]) oval(pen, DARK, east * 0.36 + side * 0.27, -2.6, 0.09, 0.13);
    }
    if (hat) {
      oval(pen, '#d9b25f', 0, -3.15, 1.25, 0.38);
      slab(pen, '#ecca7c', -0.6, -3.85, 1.2, 0.75, 0.35);
    }
  });
}
