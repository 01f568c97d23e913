// The canvas: a Tiled map, the figures on it, and the light. All drawing is in tiles, and not in pixels.
import type { Vector } from '@tickshard/client';

export type Pen = CanvasRenderingContext2D;

export interface Figure {
  position: Vector;
  /** Draws it around the origin. */
  draw(pen: Pen): void;
}

export interface GameMap {
  /** The whole map, drawn once. It is empty until the files have come. */
  picture: HTMLCanvasElement;
  /** The middle of each named object. */
  marks: Map<string, Vector>;
  lights: Vector[];
}

/** The part of Tiled's JSON that is drawn here. */
interface TiledMap {
  width: number;
  height: number;
  tilewidth: number;
  tilesets: [{ image: string; columns: number }];
  layers: { data?: number[]; objects?: TiledObject[] }[];
}
type TiledObject = { name: string; type: string; x: number; y: number; width: number; height: number };

/** A tile has so many pixels in a map's picture. */
const DETAIL = 64;
/** So many tiles fit across the shorter side of the window. */
const TILES_IN_VIEW = 14;

export function element(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

export function setText(id: string, text: string): void {
  if (element(id).textContent !== text) element(id).textContent = text;
}

export function loadMap(url: URL): GameMap {
  const map: GameMap = { picture: document.createElement('canvas'), marks: new Map(), lights: [] };
  void fill(map, url);
  return map;
}

async function fill({ picture, marks, lights }: GameMap, url: URL): Promise<void> {
  const { width, height, tilewidth: size, tilesets, layers }: TiledMap = await (await fetch(url)).json();
  const [tiles, { image, columns }] = [new Image(), tilesets[0]];
  tiles.src = new URL(image, url).href;
  await tiles.decode();
  // The tiles are vectors, so they are drawn large once, and copied from there.
  const sheet = new OffscreenCanvas(columns * DETAIL, (tiles.height / size) * DETAIL);
  sheet.getContext('2d')?.drawImage(tiles, 0, 0, sheet.width, sheet.height);
  Object.assign(picture, { width: width * DETAIL, height: height * DETAIL });
  const pen = picture.getContext('2d') as Pen;
  const cell = (index: number, across: number) =>
    [(index % across) * DETAIL, Math.floor(index / across) * DETAIL, DETAIL, DETAIL] as const;
  for (const { data = [], objects = [] } of layers) {
    data.forEach((tile, index) => {
      if (tile) pen.drawImage(sheet, ...cell((tile & 0xffff) - 1, columns), ...cell(index, width));
    });
    for (const { name, type, x, y, width, height } of objects) {
      const middle = { x: (x + width / 2) / size, y: 0, z: (y + height / 2) / size };
      if (type === 'light') lights.push(middle);
      else marks.set(name, middle);
    }
  }
}

const canvas = document.querySelector('canvas') as HTMLCanvasElement;
const pen = canvas.getContext('2d') as Pen;
/** Shadows are soft, so this can be small. */
const night = new OffscreenCanvas(1, 1);

/** Draws the map around `eye`. What is on the `floor` lies under the figures. */
export function paint(map: GameMap, eye: Vector, figures: Figure[], look: { darkness: number; floor?: Figure }): void {
  const [width, height] = [innerWidth, innerHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const scale = Math.min(width, height) / TILES_IN_VIEW;
  const view = new DOMMatrix([scale, 0, 0, scale, width / 2 - eye.x * scale, height / 2 - eye.z * scale]);
  pen.reset();
  pen.setTransform(view);
  pen.drawImage(map.picture, 0, 0, map.picture.width / DETAIL, map.picture.height / DETAIL);
  figures.sort((a, b) => a.position.z - b.position.z);
  for (const { position, draw } of look.floor ? [look.floor, ...figures] : figures) {
    pen.save();
    pen.translate(position.x, position.z);
    draw(pen);
    pen.restore();
  }

  Object.assign(night, { width: Math.ceil(width / 8), height: Math.ceil(height / 8) });
  const shade = night.getContext('2d') as OffscreenCanvasRenderingContext2D;
  shade.fillStyle = `rgb(12 10 38 / ${look.darkness})`;
  shade.fillRect(0, 0, night.width, night.height);
  shade.setTransform(new DOMMatrix().scale(1 / 8).multiply(view));
  shade.globalCompositeOperation = 'destination-out';
  for (const light of [eye, ...map.lights]) {
    const reach = light === eye ? 7 : 4 + Math.sin(performance.now() / 170 + light.x) * 0.12;
    const glow = shade.createRadialGradient(light.x, light.z, 0.5, light.x, light.z, reach);
    glow.addColorStop(0, '#000');
    glow.addColorStop(1, '#0000');
    shade.fillStyle = glow;
    shade.fillRect(light.x - reach, light.z - reach, 2 * reach, 2 * reach);
  }
  pen.resetTransform();
  pen.drawImage(night, 0, 0, night.width * 8, night.height * 8);
}
