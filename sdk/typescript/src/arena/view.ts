// The entities in view, as the snapshots so far give them.
import { atMost } from '../limits.js';
import { ROOM_KIND, SLOTS, type Snapshot } from '../wire/snapshot.js';
import { type Around, type Entity, Track } from './track.js';

/** More entities than a room can have. */
export const MOST_ENTITIES = 200_000;
const ZEROS = new Int32Array(SLOTS);

/** It is given an entity's last state, if that was in view, and its new one. */
type StateListener = (id: number, old: Int32Array | undefined, state: Int32Array) => void;

export class View {
  newest: Snapshot | undefined;
  /** Bit n: the snapshot of n + 1 ticks before it was taken too. */
  earlier = 0;
  /** The last tick at which nothing was left out, so that all the rest is known not to have changed. */
  #completeAt = 0;
  readonly #tracks = new Map<number, Track>();
  /** Those that were in view on an earlier link, and that the present one has yet to send. */
  readonly #doubted = new Set<number>();

  /** Takes a snapshot, unless it has a newer. `keptTicks` is how far back entities may yet be shown. */
  take(snapshot: Snapshot, keptTicks: number, onState: StateListener): boolean {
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
      atMost('the number of entities', tracks.set(id, track).size, MOST_ENTITIES);
      if (age) track.base = tick - age;
      const state = base.map((value, slot) => value + (change[slot] ?? 0));
      onState(id, track.state, state);
      track.add({ tick, since, state }, oldest);
      this.#doubted.delete(id);
    }

    const gap = previous ? tick - previous.tick : Infinity;
    this.earlier = gap > 32 ? 0 : (((this.earlier << 1) | 1) << (gap - 1)) >>> 0;
    if (snapshot.complete) this.#completeAt = tick;
    this.newest = snapshot;
    if (this.#doubted.size && this.latestStates().filter(([id]) => !this.#doubted.has(id)).length >= snapshot.inView) {
      for (const [id, track] of tracks) if (this.#doubted.has(id)) track.goneAt ??= tick;
      this.#doubted.clear();
    }
    return true;
  }

  /** A resumed link sends the whole view again, and does not know what has left it meanwhile. */
  doubtAll(): void {
    for (const id of this.#tracks.keys()) this.#doubted.add(id);
  }

  /** Whether it has as many entities as are in view. */
  get whole(): boolean {
    return this.latestStates().length >= (this.newest?.inView ?? Infinity);
  }

  latestState(id: number): Int32Array | undefined {
    return this.#tracks.get(id)?.state;
  }

  latestStates(): [id: number, state: Int32Array][] {
    return [...this.#tracks].flatMap(([id, { state }]) => (state ? [[id, state]] : []));
  }

  around(id: number, tick: number): Around | undefined {
    return this.#tracks.get(id)?.around(tick);
  }

  latest(id: number, hz: number): Entity | undefined {
    const entity = this.#tracks.get(id)?.latest(this.#completeAt, hz);
    return entity && this.#isShown(entity) ? entity : undefined;
  }

  /** Every entity as it was at a tick, which need not be whole. */
  at(tick: number, hz: number): Entity[] {
    const entities = [...this.#tracks.values()].flatMap((track) => track.at(tick, hz) ?? []);
    return entities.filter((entity) => this.#isShown(entity)).sort((a, b) => a.id - b.id);
  }

  /** In a room without named fields, the holders' kind is like any other. */
  #isShown({ kind }: Entity): boolean {
    return kind !== ROOM_KIND || !this.newest?.hasFields;
  }
}
