// The keys, the mouse and the fingers, for a game to look at once a frame.
import { ORIGIN, type Point, plus, toward } from './geometry';

/** A button or a finger that is down. Places are in CSS pixels. */
export interface Press {
  button: number;
  touch: boolean;
  start: Point;
  at: Point;
}

/** By where the keys are, so any layout has them in the same place. */
const WAYS: [Point, ...string[]][] = [
  [{ x: 0, y: -1 }, 'KeyW', 'ArrowUp'],
  [{ x: -1, y: 0 }, 'KeyA', 'ArrowLeft'],
  [{ x: 0, y: 1 }, 'KeyS', 'ArrowDown'],
  [{ x: 1, y: 0 }, 'KeyD', 'ArrowRight'],
];

export class Input {
  mouse: Point | undefined;
  readonly #keys = new Set<string>();
  readonly #presses = new Map<number, Press>();
  /** What began since the last frame counts in this one, even if it is over. */
  readonly #fresh = { keys: new Set<string>(), presses: new Set<Press>() };

  constructor(canvas: HTMLCanvasElement) {
    addEventListener('keydown', ({ code, target, ctrlKey, metaKey, altKey }) => {
      const isForField = target instanceof HTMLInputElement && (target.type === 'text' || code.startsWith('Arrow'));
      if (isForField || ctrlKey || metaKey || altKey) return;
      this.#keys.add(code);
      this.#fresh.keys.add(code);
    });
    addEventListener('keyup', ({ code }) => this.#keys.delete(code));
    addEventListener('blur', () => {
      this.#keys.clear();
      this.#presses.clear();
    });

    canvas.addEventListener('contextmenu', (event) => event.preventDefault());
    canvas.addEventListener('pointerdown', ({ pointerId, pointerType, button, x, y }) => {
      const press = { button, touch: pointerType === 'touch', start: { x, y }, at: { x, y } };
      this.#presses.set(pointerId, press);
      this.#fresh.presses.add(press);
      canvas.setPointerCapture(pointerId);
    });
    addEventListener('pointermove', ({ pointerId, pointerType, x, y }) => {
      const press = this.#presses.get(pointerId);
      if (press) press.at = { x, y };
      if (pointerType !== 'touch') this.mouse = { x, y };
    });
    // A second button of a mouse makes no pointer event of its own.
    canvas.addEventListener('mousedown', ({ button }) => button === 2 && this.#fresh.keys.add('RightButton'));
    for (const type of ['pointerup', 'pointercancel'] as const) {
      addEventListener(type, ({ pointerId }) => this.#presses.delete(pointerId));
    }
  }

  /** Where the keys point: of length 1, or 0. */
  get way(): Point {
    const held = WAYS.filter(([, ...codes]) => codes.some((code) => this.#keys.has(code) || this.struck(code)));
    const sum = held.reduce((sum, [way]) => plus(sum, way), ORIGIN);
    return toward(ORIGIN, sum, 1);
  }

  get presses(): Press[] {
    return [...new Set([...this.#presses.values(), ...this.#fresh.presses])];
  }

  /** Whether a key, or `RightButton`, went down since the last frame. */
  struck(code: string): boolean {
    return this.#fresh.keys.has(code);
  }

  endFrame(): void {
    this.#fresh.keys.clear();
    this.#fresh.presses.clear();
  }
}
