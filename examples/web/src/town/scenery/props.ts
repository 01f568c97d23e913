// Things that stand on the ground. Each is drawn from its foot, so that people pass before and behind it.
import { ORIGIN, type Point } from '../../geometry';
import { glow, line, noise, oval, type Pen, pick, placed, polygon, SHADOW, slab } from '../../paint';

export interface Prop {
  at: Point;
  draw(pen: Pen, nowMs: number): void;
}

/** `chance` is the same whenever a prop is at that place, and varies its looks. */
function prop(draw: (pen: Pen, chance: number, nowMs: number) => void): (at: Point) => Prop {
  return (at) => ({ at, draw: (pen, nowMs) => placed(pen, at, () => draw(pen, noise(at.x, at.y, 9), nowMs)) });
}

const WOOD = '#7a5238';
const HOUSE = { halfWidth: 6, depth: 10 };

export const tree = prop((pen, chance, nowMs) => {
  const green = ['#3c8549', '#4f9f55', '#72ba66'] as const;
  const [dark, mid, light] = pick([green, green, green, ['#d9789b', '#f09ab6', '#fbc1d3']], chance);
  oval(pen, SHADOW, 0.5, 0, 3, 1.1);
  slab(pen, WOOD, -0.45, -3, 0.9, 3.1, 0.3);
  pen.translate(Math.sin(nowMs / 900 + chance * 40) * 0.12, 0);
  for (const side of [-1, 1]) oval(pen, dark, side * 1.4, -3.9, 1.9);
  oval(pen, mid, 0, -5, 2.4);
  oval(pen, light, -0.7, -5.7, 1.2);
});

export const pine = (tips: string) =>
  prop((pen, chance) => {
    pen.scale(0.8 + chance * 0.5, 0.8 + chance * 0.5);
    oval(pen, SHADOW, 0.4, 0, 2.4, 0.9);
    slab(pen, WOOD, -0.35, -1.5, 0.7, 1.6);
    for (const tier of [0, 1, 2]) {
      const [half, foot] = [2.6 - tier * 0.6, -1.2 - tier * 1.7];
      polygon(pen, '#2d6b52', [-half, foot], [half, foot], [0, foot - 3.2]);
      polygon(pen, tips, [-half, foot], [-half * 0.2, foot - 0.5], [0, foot - 3.2]);
    }
  });

export const rock = prop((pen) => {
  oval(pen, SHADOW, 0.3, 0, 2, 0.6);
  polygon(pen, '#868d9b', [-1.7, 0], [-1.2, -1.4], [0.3, -2], [1.4, -1.1], [1.7, 0.1]);
  polygon(pen, '#b0b6c2', [-1.7, 0], [-1.2, -1.4], [0.3, -2], [-0.1, -0.7]);
});

export const lamp = prop((pen) => {
  oval(pen, SHADOW, 0.2, 0, 0.8, 0.3);
  slab(pen, '#3d4354', -0.14, -4.4, 0.28, 4.4);
  slab(pen, '#3d4354', -0.4, -0.5, 0.8, 0.55, 0.2);
  glow(pen, '#ffe9a3', { x: 0, y: -4.7 }, 1.8);
  slab(pen, '#fff3c4', -0.4, -5.2, 0.8, 0.95, 0.2);
  polygon(pen, '#3d4354', [-0.7, -5.1], [0.7, -5.1], [0, -5.8]);
});

export const brazier = prop((pen, chance, nowMs) => {
  const flicker = Math.sin(nowMs / 90 + chance * 9) * 0.25;
  oval(pen, SHADOW, 0.3, 0, 1.5, 0.5);
  slab(pen, '#77738a', -0.8, -4, 1.6, 4, 0.15);
  slab(pen, '#9793a8', -1.15, -0.7, 2.3, 0.8, 0.15);
  slab(pen, '#9793a8', -1.15, -4.5, 2.3, 0.7, 0.15);
  glow(pen, '#ffa94d', { x: 0, y: -5.2 }, 2.6);
  polygon(pen, '#ff7a3d', [-0.8, -4.5], [0.8, -4.5], [flicker, -6.7 - flicker]);
  polygon(pen, '#ffe066', [-0.4, -4.5], [0.4, -4.5], [-flicker / 2, -5.7]);
});

export const stall = prop((pen, chance) => {
  const stripe = pick(['#e0584f', '#3f8fd2', '#e9a23b', '#4aa37a'], chance);
  slab(pen, SHADOW, -3.2, -0.6, 7, 1.2, 0.6);
  for (const x of [-3, 2.7]) slab(pen, WOOD, x, -4.5, 0.3, 4.5);
  slab(pen, '#b07d4f', -3, -1.6, 6, 1.6, 0.15);
  for (let x = -2.2; x < 2.5; x += 0.74)
    oval(pen, pick(['#e5533d', '#f6c445', '#7cbf4e'], noise(x, chance)), x, -1.7, 0.36);
  for (let strip = 0; strip < 7; strip++) slab(pen, strip % 2 ? '#fff6e6' : stripe, strip - 3.5, -5.6, 1, 2.3, 0.35);
});

export const house = prop((pen, chance) => {
  const { halfWidth: half, depth } = HOUSE;
  const roof = pick(['#c75b47', '#5479a8', '#d4853f', '#4f8d82', '#9b5a78'], chance);
  slab(pen, SHADOW, -half + 0.6, -depth + 1, 2 * half + 0.8, depth - 0.2, 0.6);
  slab(pen, pick(['#fbeed5', '#f3dfc1', '#f7e3dc'], (chance * 7) % 1), -half, -5, 2 * half, 5);
  slab(pen, '#b9aa96', -half, -0.7, 2 * half, 0.7);
  for (const x of [-half, -1.9, 1.55, half - 0.35]) slab(pen, WOOD, x, -5, 0.35, 4.3);
  slab(pen, '#8a4f32', -0.95, -3.2, 1.9, 3.2, 0.4);
  for (const x of [-4.7, 2.9]) {
    slab(pen, '#7fb6d9', x, -3.6, 1.8, 1.7, 0.2);
    slab(pen, '#e4708a', x - 0.15, -2, 2.1, 0.45, 0.2);
  }
  polygon(pen, roof, [-half - 0.8, -4.5], [half + 0.8, -4.5], [half - 0.6, -depth - 1], [-half + 0.6, -depth - 1]);
  for (let row = 0; row < 5; row++)
    slab(pen, '#00000020', -half - 0.7 + row * 0.28, -4.8 - row * 1.3, 2 * half + 1.4 - row * 0.56, 0.3);
  slab(pen, '#a3948a', 2.4, -depth - 2, 1.3, 2.6, 0.1);
});

/** Jets that rise from the paving, so the townsfolk can walk through them. */
export const fountain = prop((pen, _, nowMs) => {
  line(pen, '#ffffffaa', 0.35, ORIGIN, { x: 0, y: -3.4 });
  for (let drop = 0; drop < 36; drop++) {
    const age = (nowMs / 1400 + noise(drop, 0)) % 1;
    const [x, y] = [Math.cos(drop) * 3 * age, Math.sin(drop) * 2.2 * age - 3.4 * (1 - age) - 5 * age * (1 - age)];
    oval(pen, '#f0fbffdd', x, y, 0.17);
  }
});
