// The round trip in a scene, by messages to oneself. The SDK's own `roundTripMs` goes by pings that are 10 s apart,
// which suits a real network but not a slider.
import type { SceneClient } from '@tickshard/client';
import { MESSAGE } from './world';

/** An echo waits up to 100 ms for the scene's next send. At this period one of every few waits for hardly any. */
const PERIOD_MS = 230;
const SAMPLES = 7;

export class Echo {
  #samplesMs: number[] = [];

  constructor(scene: SceneClient, player: bigint) {
    setInterval(() => {
      if (!document.hidden) scene.send(MESSAGE.echo, new Uint8Array(Float64Array.of(performance.now()).buffer), player);
    }, PERIOD_MS);
    scene.on('message', ({ sender, kind, data }) => {
      if (kind !== MESSAGE.echo || sender !== player) return;
      const [sentMs = 0] = new Float64Array(new Uint8Array(data).buffer);
      this.#samplesMs = [performance.now() - sentMs, ...this.#samplesMs].slice(0, SAMPLES);
    });
    scene.on('dropped', () => (this.#samplesMs = []));
  }

  get roundTripMs(): number | undefined {
    return this.#samplesMs.length ? Math.min(...this.#samplesMs) : undefined;
  }
}
