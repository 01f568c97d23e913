// One entity's last few states: to decode differences by, and to interpolate.
import type { Vector } from '../generated/tickshard/v1/stream.js';
import { SLOT } from '../wire/snapshot.js';

/** Something in an arena, as far as this client may know it. */
export interface Entity {
  id: number;
  kind: number;
  /** A seat. */
  owner: number | undefined;
  side: number | undefined;
  position: Vector;
  /** In degrees. */
  facing: number;
  /** Sixteen. One that is private to others is 0. */
  fields: Int32Array;
  /** The room's time at which it is known to have been so. */
  timeMs: number;
}

interface Sample {
  tick: number;
  /** The tick up to which the state before it is taken to have held. */
  since: number;
  state: Int32Array;
}

/** More states than a room can have unacknowledged, and than are ever shown. */
const SAMPLES = 256;

export class Track {
  readonly id: number;
  /** Oldest first. */
  readonly #samples: Sample[] = [];
  /** The tick that the last difference was from. The room never goes back to an earlier one. */
  base = 0;
  goneAt: number | undefined;

  constructor(id: number) {
    this.id = id;
  }

  stateOf(tick: number): Int32Array | undefined {
    return this.#samples.find((sample) => sample.tick === tick)?.state;
  }

  /** `oldest` is the earliest tick that may yet be shown. */
  add({ tick, since, state }: Sample, oldest: number): void {
    const samples = this.#samples;
    samples.push({ tick, since: Math.max(samples.at(-1)?.tick ?? tick, since), state });
    while ((samples[1]?.tick ?? Infinity) <= Math.min(this.base, oldest)) samples.shift();
    if (samples.length > SAMPLES) samples.splice(samples[0]?.tick === this.base ? 1 : 0, 1);
  }

  latest(completeAt: number, hz: number): Entity | undefined {
    const sample = this.#samples.at(-1);
    return sample && this.#entity(sample.state, Math.max(sample.tick, completeAt), hz);
  }

  /** Between two states it is on its way, unless it teleported, and has the earlier one's fields. */
  at(tick: number, hz: number): Entity | undefined {
    if (tick >= (this.goneAt ?? Infinity)) return undefined;
    const next = this.#samples.findIndex((sample) => sample.tick > tick);
    const earlier = next < 0 ? this.#samples.at(-1) : this.#samples[next - 1];
    const later = this.#samples[next];
    if (!earlier) return undefined;
    const shown = this.#entity(earlier.state, tick, hz);
    if (!later || later.state[SLOT.teleports] !== earlier.state[SLOT.teleports]) return shown;
    const share = Math.max(tick - later.since, 0) / Math.max(later.tick - later.since, 1);
    const to = this.#entity(later.state, tick, hz);
    for (const axis of ['x', 'y', 'z'] as const) {
      shown.position[axis] += (to.position[axis] - shown.position[axis]) * share;
    }
    shown.facing = wrap(shown.facing + (wrap(to.facing - shown.facing + 180) - 180) * share);
    return shown;
  }

  #entity(state: Int32Array, tick: number, hz: number): Entity {
    const slot = (index: number) => state[index] ?? 0;
    const optional = (index: number) => (slot(index) ? (slot(index) - 1) >>> 0 : undefined);
    return {
      id: this.id,
      kind: slot(SLOT.kind) >>> 0,
      owner: optional(SLOT.owner),
      side: optional(SLOT.side),
      position: { x: slot(SLOT.x) / 100, y: slot(SLOT.y) / 100, z: slot(SLOT.z) / 100 },
      facing: slot(SLOT.facing) / 10,
      fields: state.slice(SLOT.fields, SLOT.kind),
      timeMs: (tick * 1000) / hz,
    };
  }
}

function wrap(degrees: number): number {
  return ((degrees % 360) + 360) % 360;
}
