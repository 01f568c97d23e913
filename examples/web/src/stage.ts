// The canvas and its camera. It has a pixel for each of the screen's, and is drawn on in the game's units.
import { type Box, between, boxAround, distance, ORIGIN, type Point } from './geometry';

const FOLLOW_S = 0.18;
/** The camera cuts to a target that is further off than this. */
const CUT = 60;

/** A screen shows `area` square units, or less if things would be too small. */
export interface Framing {
  area: number;
  leastZoom: number;
}

export class Stage {
  readonly pen: CanvasRenderingContext2D;
  /** In CSS pixels. */
  width = 1;
  height = 1;
  /** CSS pixels to a unit. */
  zoom = 1;
  #centre: Point | undefined;

  constructor(canvas: HTMLCanvasElement) {
    const pen = canvas.getContext('2d', { alpha: false });
    if (!pen) throw new Error('this browser has no 2D canvas');
    this.pen = pen;
  }

  get visible(): Box {
    return boxAround(this.#centre ?? ORIGIN, this.width / 2 / this.zoom, this.height / 2 / this.zoom);
  }

  /** Starts a frame, with the camera on its way to `target`. */
  begin(target: Point, { area, leastZoom }: Framing, elapsedS: number): void {
    const { pen } = this;
    const { canvas } = pen;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    const width = Math.round(this.width * devicePixelRatio);
    const height = Math.round(this.height * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.zoom = Math.max(Math.sqrt((this.width * this.height) / area), leastZoom);

    const from = this.#centre && distance(this.#centre, target) < CUT ? this.#centre : target;
    this.#centre = between(from, target, 1 - Math.exp(-elapsedS / FOLLOW_S));
    const scale = this.zoom * devicePixelRatio;
    const { left, top } = this.visible;
    // Whole pixels, so that tiles meet with no seam.
    pen.setTransform(scale, 0, 0, scale, Math.round(-left * scale), Math.round(-top * scale));
  }

  /** The next frame starts at its target. */
  cut(): void {
    this.#centre = undefined;
  }

  /** Draws in CSS pixels from a point of the world, as for text. */
  pinned(at: Point, draw: () => void): void {
    this.pen.save();
    this.pen.translate(at.x, at.y);
    this.pen.scale(1 / this.zoom, 1 / this.zoom);
    draw();
    this.pen.restore();
  }

  toWorld({ x, y }: Point): Point {
    const { left, top } = this.visible;
    return { x: left + x / this.zoom, y: top + y / this.zoom };
  }

  toScreen({ x, y }: Point): Point {
    const { left, top } = this.visible;
    return { x: (x - left) * this.zoom, y: (y - top) * this.zoom };
  }
}
