// How everything that is not a tile looks. Each is drawn around its own position, in tiles.
import type { Pen } from './stage.ts';

const seconds = () => performance.now() / 1000;

function oval(pen: Pen, colour: string, x: number, y: number, width: number, height = width): void {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.ellipse(x, y, width, height, 0, 0, 2 * Math.PI);
  pen.fill();
}

function box(pen: Pen, colour: string, x: number, y: number, width: number, height: number, round = 0.04): void {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(x, y, width, height, round);
  pen.fill();
}

function label(pen: Pen, text: string, y: number, colour: string): void {
  pen.save();
  pen.scale(0.02, 0.02);
  Object.assign(pen, { font: '600 14px system-ui', textAlign: 'center', lineWidth: 4, lineJoin: 'round' });
  Object.assign(pen, { strokeStyle: '#14122499', fillStyle: colour });
  pen.strokeText(text, 0, y * 50);
  pen.fillText(text, 0, y * 50);
  pen.restore();
}

export interface HeroLooks {
  name: string;
  facing: number;
  moving: boolean;
  isOwn?: boolean;
  hasHat?: boolean;
  health?: number;
  sinceStrike?: number;
}

export function drawHero(pen: Pen, { name, facing, moving, isOwn, hasHat, health, sinceStrike = 1 }: HeroLooks): void {
  const hue = [...name].reduce((sum, letter) => sum * 31 + letter.charCodeAt(0), 7) % 360;
  const [across, down] = [Math.sin((facing * Math.PI) / 180), Math.cos((facing * Math.PI) / 180)];
  const stride = moving ? Math.sin(seconds() * 14) : 0;
  oval(pen, '#0004', 0, 0.14, 0.32, 0.13);
  if (sinceStrike >= 0 && sinceStrike < 0.25)
    oval(pen, `rgb(255 244 200 / ${0.5 - sinceStrike * 2})`, 0, 0, 0.9 + sinceStrike * 3);
  for (const side of [-1, 1]) oval(pen, '#3a2c3f', side * 0.12, 0.1 + side * stride * 0.06, 0.1, 0.08);
  pen.translate(0, -Math.abs(stride) * 0.05);
  box(pen, `hsl(${hue} 62% 56%)`, -0.25, -0.42, 0.5, 0.5, 0.18);
  box(pen, `hsl(${hue} 50% 34%)`, -0.25, -0.13, 0.5, 0.07, 0);
  oval(pen, `hsl(${(hue + 170) % 360} 35% 28%)`, 0, -0.62, 0.27);
  if (down > -0.5) {
    oval(pen, '#ffdcb8', across * 0.05, -0.56, 0.22, 0.19);
    for (const side of [-1, 1]) oval(pen, '#2b2135', across * 0.11 + side * 0.08, -0.56, 0.028, 0.04);
  }
  if (hasHat) {
    oval(pen, '#7a3f9d', 0, -0.76, 0.38, 0.11);
    box(pen, '#8f4fb5', -0.19, -1.02, 0.38, 0.27, 0.08);
  }
  for (let heart = 0; heart < (health ?? 0); heart++) oval(pen, '#ff6b7d', (heart - 2) * 0.16, -1.02, 0.06);
  label(pen, name, hasHat || health ? -1.18 : -1, isOwn ? '#ffe08a' : '#fff');
}

export function drawCoin(pen: Pen): void {
  const [turn, lift] = [Math.abs(Math.cos(seconds() * 3)), Math.sin(seconds() * 2.5) * 0.05];
  oval(pen, '#0003', 0, 0.12, 0.16, 0.06);
  oval(pen, '#d99118', 0, lift - 0.18, 0.03 + 0.17 * turn, 0.2);
  oval(pen, '#ffdc5e', 0, lift - 0.18, 0.01 + 0.13 * turn, 0.15);
}

export function drawGate(pen: Pen): void {
  oval(pen, '#1d1440cc', 0, 0, 1.45);
  for (let ring = 0; ring < 3; ring++) {
    const age = (seconds() / 2 + ring / 3) % 1;
    oval(pen, `rgb(140 130 255 / ${0.45 * age})`, 0, 0, 1.4 * (1 - age));
  }
  for (let rune = 0; rune < 10; rune++) {
    const angle = seconds() / 2 + (rune * Math.PI) / 5;
    oval(pen, '#b8f1ff', Math.cos(angle) * 1.3, Math.sin(angle) * 1.3, 0.06);
  }
  label(pen, 'To the dungeon', 0.1, '#d9d4ff');
}

export function drawSlime(pen: Pen, id: number, health: number): void {
  const squash = Math.sin(seconds() * 6 + id) * 0.05;
  oval(pen, '#0005', 0, 0.14, 0.38, 0.13);
  oval(pen, health > 1 ? '#63d471' : '#e8c34a', 0, squash - 0.14, 0.38 + squash, 0.3 - squash);
  oval(pen, '#fff6', -0.15, squash - 0.3, 0.09, 0.05);
  for (const side of [-1, 1]) oval(pen, '#17321f', side * 0.12, squash - 0.13, 0.04, 0.06);
}

export function drawChest(pen: Pen): void {
  oval(pen, '#ffd95e33', 0, -0.1, 0.8 + Math.sin(seconds() * 3) * 0.08);
  box(pen, '#8a4f2a', -0.42, -0.45, 0.84, 0.62, 0.12);
  box(pen, '#ffcf4d', -0.42, -0.22, 0.84, 0.07, 0);
  box(pen, '#ffe793', -0.07, -0.27, 0.14, 0.2);
}

export function drawBars(pen: Pen): void {
  for (let bar = -4; bar <= 4; bar++) box(pen, '#9aa3b8', bar * 0.22 - 0.04, -0.5, 0.08, 1);
  for (const y of [-0.35, 0.25]) box(pen, '#6d758a', -1, y, 2, 0.1);
}
