// Ground never changes, so it is painted once, into tiles that are kept while they are on the screen.
import type { Box } from './geometry';
import type { Pen } from './paint';

const TILE_PX = 256;

export class Ground {
  readonly #paint: (pen: Pen, box: Box) => void;
  #tiles = new Map<string, HTMLCanvasElement>();

  /** `paint` has to cover the box that it is given. */
  constructor(paint: (pen: Pen, box: Box) => void) {
    this.#paint = paint;
  }

  draw(pen: Pen): void {
    const { a: scale, e: originX, f: originY } = pen.getTransform();
    const shown = new Map<string, HTMLCanvasElement>();
    pen.save();
    pen.setTransform(1, 0, 0, 1, originX, originY);
    for (let y = Math.floor(-originY / TILE_PX) * TILE_PX; y + originY < pen.canvas.height; y += TILE_PX) {
      for (let x = Math.floor(-originX / TILE_PX) * TILE_PX; x + originX < pen.canvas.width; x += TILE_PX) {
        const key = `${x} ${y} ${scale}`;
        const tile = this.#tiles.get(key) ?? this.#tile(x, y, scale);
        shown.set(key, tile);
        pen.drawImage(tile, x, y);
      }
    }
    pen.restore();
    this.#tiles = shown;
  }

  #tile(x: number, y: number, scale: number): HTMLCanvasElement {
    const tile = Object.assign(document.createElement('canvas'), { width: TILE_PX, height: TILE_PX });
    const pen = tile.getContext('2d', { alpha: false });
    if (!pen) return tile;
    pen.setTransform(scale, 0, 0, scale, -x, -y);
    this.#paint(pen, { left: x / scale, top: y / scale, right: (x + TILE_PX) / scale, bottom: (y + TILE_PX) / scale });
    return tile;
  }
}
