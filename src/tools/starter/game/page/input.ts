// The keyboard, and a finger or the mouse, which steers toward where it is held.
import type { Intent } from '../shared/protocol.ts';

export class Input {
  readonly #keys = new Set<string>();
  #pointer: { x: number; z: number } | undefined;

  constructor() {
    addEventListener('keydown', ({ code, target }) => target instanceof HTMLInputElement || this.#keys.add(code));
    addEventListener('keyup', ({ code }) => this.#keys.delete(code));
    addEventListener('blur', () => this.#keys.clear());
    for (const type of ['pointerdown', 'pointermove', 'pointerup', 'pointercancel'] as const) {
      addEventListener(type, ({ buttons, target, clientX, clientY }) => {
        const angle = Math.atan2(clientY - innerHeight / 2, clientX - innerWidth / 2);
        const isHeld = buttons > 0 && target instanceof HTMLCanvasElement;
        this.#pointer = isHeld ? { x: Math.round(Math.cos(angle)), z: Math.round(Math.sin(angle)) } : undefined;
      });
    }
  }

  get intent(): Intent {
    if (this.#pointer) return { ...this.#pointer, strikes: true };
    const held = (...codes: string[]) => Number(codes.some((code) => this.#keys.has(code)));
    return {
      x: held('KeyD', 'ArrowRight') - held('KeyA', 'ArrowLeft'),
      z: held('KeyS', 'ArrowDown') - held('KeyW', 'ArrowUp'),
      strikes: held('Space') > 0,
    };
  }
}
