// One entity's last few states: to decode differences by, and to interpolate.
import type { Vector } from '../generated/tickshard/v1/stream.js';
import { lerpFacing, lerpPosition } from '../interpolate.js';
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
  /** The sixteen numbered fields. One that is private to others is 0. The client's `field` reads a named one. */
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

/** The state at or before a time. Unless the entity teleports next, also the one after, and the share of the way to it. */
export interface Around {
  earlier: Int32Array;
  later: Int32Array | undefined;
  share: number;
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

  /** The newest state, while the entity is in view. */
  get state(): Int32Array | undefined {
    return this.goneAt === undefined ? this.#samples.at(-1)?.state : undefined;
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
    const tick = Math.max(this.#samples.at(-1)?.tick ?? 0, completeAt);
    return this.state && entityOf(this.id, this.state, (tick * 1000) / hz);
  }

  around(tick: number): Around | undefined {
    const next = this.#samples.findIndex((sample) => sample.tick > tick);
    const earlier = (next < 0 ? this.#samples.at(-1) : this.#samples[next - 1])?.state;
    const later = this.#samples[next];
    if (!earlier) return undefined;
    if (!later || later.state[SLOT.teleports] !== earlier[SLOT.teleports])
      return { earlier, later: undefined, share: 0 };
    return {
      earlier,
      later: later.state,
      share: Math.max(tick - later.since, 0) / Math.max(later.tick - later.since, 1),
    };
  }

  /** Between two states it is on its way, unless it teleported, and has the earlier one's fields. */
  at(tick: number, hz: number): Entity | undefined {
    const around = tick < (this.goneAt ?? Infinity) ? this.around(tick) : undefined;
    if (!around) return undefined;
    const shown = entityOf(this.id, around.earlier, (tick * 1000) / hz);
    if (!around.later) return shown;
    const to = entityOf(this.id, around.later, 0);
    shown.position = lerpPosition(shown.position, to.position, around.share);
    shown.facing = lerpFacing(shown.facing, to.facing, around.share);
    return shown;
  }
}

export function entityOf(id: number, state: Int32Array, timeMs: number): Entity {
  const slot = (index: number) => state[index] ?? 0;
  const optional = (index: number) => (slot(index) ? (slot(index) - 1) >>> 0 : undefined);
  return {
    id,
    kind: slot(SLOT.kind) >>> 0,
    owner: optional(SLOT.owner),
    side: optional(SLOT.side),
    position: { x: slot(SLOT.x) / 100, y: slot(SLOT.y) / 100, z: slot(SLOT.z) / 100 },
    facing: slot(SLOT.facing) / 10,
    fields: state.slice(SLOT.fields, SLOT.kind),
    timeMs,
  };
}
