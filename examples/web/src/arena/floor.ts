// The field's floor, bases and walls.
import { grown, ORIGIN } from '../geometry';
import { Ground } from '../ground';
import { fill, glow, grid, line, noise, oval, pick, ring, slab } from '../paint';
import type { ArenaMap } from './map';
import { REACH, SIDES } from './rules';

export function floorOf(map: ArenaMap): Ground {
  const { bounds, walls } = map;
  return new Ground((pen, box) => {
    fill(pen, '#111726', grown(box, 1));
    fill(pen, '#566489', grown(bounds, 0.45), 0.6);
    fill(pen, '#212a40', bounds);
    for (const { x, y } of grid(box, 2)) {
      if (x < bounds.left || x + 2 > bounds.right || y < bounds.top || y + 2 > bounds.bottom) continue;
      slab(pen, pick(['#28324b', '#2a3550', '#263048'], noise(x, y)), x + 0.04, y + 0.04, 1.92, 1.92, 0.12);
    }
    line(pen, '#ffffff1c', 0.15, { x: 0, y: bounds.top }, { x: 0, y: bounds.bottom });
    ring(pen, '#ffffff1c', ORIGIN, 4, 0.15);
    for (const [side, { colour }] of SIDES.entries()) {
      const base = map.base(side);
      fill(pen, `${colour}12`, side ? { ...bounds, left: 0 } : { ...bounds, right: 0 });
      glow(pen, colour, base, REACH * 2);
      oval(pen, '#1b2338aa', base.x, base.y, REACH);
      ring(pen, colour, base, REACH, 0.15);
    }
    for (const wall of walls) {
      fill(pen, '#0a0e1866', { ...wall, right: wall.right + 0.35, bottom: wall.bottom + 0.45 }, 0.3);
      fill(pen, '#4a5677', wall, 0.2);
      fill(pen, '#7d8bb3', { ...wall, bottom: wall.bottom - 0.4 }, 0.2);
      fill(pen, '#6c7aa1', grown({ ...wall, bottom: wall.bottom - 0.4 }, -0.25), 0.1);
    }
  });
}
