// Surfaces. Each covers a box, and depends on the place alone, so that tiles fit together.
import { type Box, grown, plus } from '../../geometry';
import { fill, grid, line, noise, oval, type Pen, pick, slab } from '../../paint';

type Colours = readonly [string, ...string[]];

export interface Turf {
  base: string;
  patch: string;
  tuft: string;
  flowers: Colours;
}

export const GRASS: Turf = {
  base: '#86c06a',
  patch: '#7cb863',
  tuft: '#62a253',
  flowers: ['#fff', '#ffe27a', '#ffb3c8'],
};

export function turf(pen: Pen, box: Box, { base, patch, tuft, flowers }: Turf): void {
  fill(pen, base, grown(box, 1));
  for (const { x, y } of grid(box, 11)) {
    oval(pen, patch, x + noise(x, y) * 6, y + noise(x, y, 1) * 6, 2 + noise(x, y, 2) * 3, 1.5 + noise(x, y, 3));
  }
  for (const cell of grid(box, 2.5)) {
    const [chance, across, down] = [noise(cell.x, cell.y, 4), noise(cell.x, cell.y, 5), noise(cell.x, cell.y, 6)];
    const at = plus(cell, { x: across, y: down }, 2);
    if (chance < 0.2) line(pen, tuft, 0.14, plus(at, { x: -0.3, y: -0.45 }), at, plus(at, { x: 0.25, y: -0.55 }));
    else if (chance < 0.34) oval(pen, pick(flowers, across), at.x, at.y, 0.2);
  }
}

export function paving(pen: Pen, box: Box, joint: string, stones: Colours): void {
  fill(pen, joint, grown(box, 1));
  for (const { x, y } of grid(box, 2)) {
    slab(pen, pick(stones, noise(x, y)), x + (y % 4 ? 1 : 0), y, 1.88, 1.88, 0.35);
  }
}

/** Paints only inside a shape. */
export function within(pen: Pen, shape: Path2D, paint: () => void): void {
  pen.save();
  pen.clip(shape);
  paint();
  pen.restore();
}
