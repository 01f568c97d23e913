// The few shapes that everything is drawn from.
import { type Box, type Point, TURN } from './geometry';

export type Pen = CanvasRenderingContext2D;

export const FONT = 'system-ui, sans-serif';
export const SHADOW = '#1c243033';

export function oval(pen: Pen, colour: string, x: number, y: number, radius: number, radiusY = radius): void {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.ellipse(x, y, radius, radiusY, 0, 0, TURN);
  pen.fill();
}

export function ring(pen: Pen, colour: string, { x, y }: Point, radius: number, width: number): void {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.arc(x, y, radius, 0, TURN);
  pen.stroke();
}

export function slab(pen: Pen, colour: string, x: number, y: number, width: number, height: number, round = 0): void {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(x, y, width, height, round);
  pen.fill();
}

export function fill(pen: Pen, colour: string, { left, top, right, bottom }: Box, round = 0): void {
  slab(pen, colour, left, top, right - left, bottom - top, round);
}

export function polygon(pen: Pen, colour: string, ...corners: [number, number][]): void {
  pen.fillStyle = colour;
  pen.beginPath();
  for (const [x, y] of corners) pen.lineTo(x, y);
  pen.fill();
}

export function line(pen: Pen, colour: string, width: number, ...points: Point[]): void {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: 'round', lineJoin: 'round' });
  pen.beginPath();
  for (const { x, y } of points) pen.lineTo(x, y);
  pen.stroke();
}

/** A light that fades out to its rim. The colour is `#rrggbb`. */
export function glow(pen: Pen, colour: string, { x, y }: Point, radius: number): void {
  const light = pen.createRadialGradient(x, y, 0, x, y, radius);
  light.addColorStop(0, `${colour}bb`);
  light.addColorStop(1, `${colour}00`);
  pen.fillStyle = light;
  pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
}

/** Outlined text, centred, for a pen that is `pinned`. */
export function label(pen: Pen, colour: string, text: string, y = 0, sizePx = 12): void {
  Object.assign(pen, { font: `600 ${sizePx}px ${FONT}`, textAlign: 'center', lineJoin: 'round', lineWidth: 3 });
  pen.strokeStyle = '#1a2030d0';
  pen.strokeText(text, 0, y);
  pen.fillStyle = colour;
  pen.fillText(text, 0, y);
}

/** Draws with the origin at `at`. */
export function placed(pen: Pen, at: Point, draw: () => void): void {
  pen.save();
  pen.translate(at.x, at.y);
  draw();
  pen.restore();
}

/** From 0 to 1, and the same in every tab for the same arguments. */
export function noise(x: number, y: number, salt = 0): number {
  const wave = Math.sin(x * 127.1 + y * 311.7 + salt * 74.7) * 43_758.5453;
  return wave - Math.floor(wave);
}

export function pick<Item>(items: readonly [Item, ...Item[]], chance: number): Item {
  return items[Math.floor(chance * items.length)] ?? items[0];
}

/** The points of a grid that covers a box and a little more. */
export function* grid(box: Box, step: number): Generator<Point> {
  for (let row = Math.floor(box.top / step) - 1; row <= box.bottom / step + 1; row++) {
    for (let column = Math.floor(box.left / step) - 1; column <= box.right / step + 1; column++) {
      yield { x: column * step, y: row * step };
    }
  }
}
