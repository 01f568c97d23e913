// The field's floor and walls, and its bases.
import { grown } from '../geometry';
import { Ground } from '../ground';
import { fill, glow, grid, line, noise, oval, type Pen, pick, ring, slab } from '../paint';
import type { ArenaMap } from './map';
import { REACH, SIDES } from './rules';

export function floorOf({ bounds, shape }: ArenaMap): Ground {
  const middle = { x: (bounds.left + bounds.right) / 2, y: (bounds.top + bounds.bottom) / 2 };
  return new Ground((pen, box) => {
    // All within the bounds is wall, until the floor is painted over it.
    fill(pen, '#111726', grown(box, 1));
    fill(pen, '#6c7aa1', grown(bounds, 0.45), 0.6);
    pen.lineWidth = 0.5;
    pen.strokeStyle = '#8b99c0';
    pen.stroke(shape);

    pen.save();
    pen.clip(shape);
    fill(pen, '#212a40', grown(box, 1));
    for (const { x, y } of grid(box, 2)) {
      slab(pen, pick(['#28324b', '#2a3550', '#263048'], noise(x, y)), x + 0.04, y + 0.04, 1.92, 1.92, 0.12);
    }
    line(pen, '#ffffff1c', 0.15, { ...middle, y: bounds.top }, { ...middle, y: bounds.bottom });
    ring(pen, '#ffffff1c', middle, 4, 0.15);
    for (const [side, { colour }] of SIDES.entries()) {
      fill(pen, `${colour}12`, side ? { ...bounds, left: middle.x } : { ...bounds, right: middle.x });
    }
    // Each wall casts a shadow down and to the right.
    pen.translate(0.15, 0.2);
    pen.strokeStyle = '#0a0e1866';
    pen.stroke(shape);
    pen.restore();
  });
}

export function drawBases(pen: Pen, map: ArenaMap): void {
  for (const [side, { colour }] of SIDES.entries()) {
    const base = map.base(side);
    if (!base) continue;
    glow(pen, colour, base, REACH * 2);
    oval(pen, '#1b2338aa', base.x, base.y, REACH);
    ring(pen, colour, base, REACH, 0.15);
  }
}
