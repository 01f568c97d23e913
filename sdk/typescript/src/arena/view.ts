// The entities in view, as the snapshots so far give them.
import { SLOTS, type Snapshot } from '../wire/snapshot.js';
import { type Entity, Track } from './track.js';

/** More entities than a room can have. */
const TRACKS = 200_000;
const ZEROS = new Int32Array(SLOTS);

export class View {
  newest: Snapshot | undefined;
  /** Bit n: the snapshot of n + 1 ticks before it was taken too. */
  earlier = 0;
  /** The last tick at which nothing was left out, so that all the rest is known not to have changed. */
  #completeAt = 0;
  readonly #tracks = new Map<number, Track>();

  /** Takes a snapshot, unless it has a newer. `keptTicks` is how far back entities may yet be shown. */
  take(snapshot: Snapshot, keptTicks: number): boolean {
    const { tick } = snapshot;
    const previous = this.newest;
    const tracks = this.#tracks;
    if (tick <= (previous?.tick ?? 0)) return false;
    if (snapshot.era !== previous?.era) tracks.clear();
    const oldest = Math.max(tick - keptTicks, 0);
    for (const id of snapshot.removed) {
      const track = tracks.get(id);
      if (track) track.goneAt ??= tick;
    }
    for (const [id, track] of tracks) if ((track.goneAt ?? Infinity) < oldest) tracks.delete(id);

    const since = Math.max(this.#completeAt, tick - Math.floor((tick - oldest) / 2));
    for (const { id, age, change } of snapshot.updates) {
      let track = tracks.get(id);
      const base = age ? track?.stateOf(tick - age) : ZEROS;
      if (!base) throw new Error(`entity ${id} has no state of ${age} ticks before`);
      if (!track || track.goneAt !== undefined) track = new Track(id);
      if (tracks.set(id, track).size > TRACKS) throw new Error('there are too many entities');
      if (age) track.base = tick - age;
      track.add({ tick, since, state: base.map((value, slot) => value + (change[slot] ?? 0)) }, oldest);
    }

    const gap = previous ? tick - previous.tick : Infinity;
    this.earlier = gap > 32 ? 0 : (((this.earlier << 1) | 1) << (gap - 1)) >>> 0;
    if (snapshot.complete) this.#completeAt = tick;
    this.newest = snapshot;
    return true;
  }

  /** Whether it has as many entities as are in view. */
  get whole(): boolean {
    const present = [...this.#tracks.values()].filter((track) => track.goneAt === undefined);
    return present.length >= (this.newest?.inView ?? Infinity);
  }

  latest(id: number, hz: number): Entity | undefined {
    const track = this.#tracks.get(id);
    return track?.goneAt === undefined ? track?.latest(this.#completeAt, hz) : undefined;
  }

  /** Every entity as it was at a tick, which need not be whole. */
  at(tick: number, hz: number): Entity[] {
    return [...this.#tracks.values()].flatMap((track) => track.at(tick, hz) ?? []).sort((a, b) => a.id - b.id);
  }
}
