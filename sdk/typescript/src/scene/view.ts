// Those in view, by the short entity numbers that the server's moves use.
import type { Appear, ProfileChange, Vector } from '../generated/tickshard/v1/stream.js';
import { atMost } from '../limits.js';
import { type Hundredths, type PackedMove, readMoves } from '../wire/moves.js';
import { readProfile } from './convert.js';
import { Timeline } from './timeline.js';
import { type Pose, Trail } from './trail.js';
import type { Character } from './types.js';

type Writable<Value> = { -readonly [Key in keyof Value]: Value[Key] };

interface Seen {
  who: Writable<Character>;
  at: Hundredths;
}

/** Far more than the largest scene shows. */
const MOST_SEEN = 65_536;

export class View {
  readonly characters = new Set<Character>();
  readonly #seen = new Map<number, Seen>();
  /** A trail lasts as long as the game holds its character, so one who has left can still be drawn fading out. */
  readonly #trails = new WeakMap<Character, Trail>();
  readonly #timeline = new Timeline();
  readonly #snapDistance: number;

  constructor(snapDistance: number) {
    this.#snapDistance = snapDistance;
  }

  get entities(): number[] {
    return [...this.#seen.keys()];
  }

  poseOf(who: Character): Pose {
    const trail = this.#trails.get(who);
    if (!trail) throw new TypeError("this is not one of this client's characters; pass a `who` itself, and not a copy");
    return trail.poseAt(this.#timeline.shownMs);
  }

  appear({ id, npc, profile, motion }: Appear, tick: number): Character {
    const [move] = readMoves(motion);
    if (!move) throw new Error('an appear has no motion');
    if (this.#seen.has(move.entity)) throw new Error(`entity ${move.entity} appears twice`);
    atMost('the number of entities', this.#seen.size + 1, MOST_SEEN);
    const identity = npc ? { npc, id: Number(id) } : { npc, id };
    const who = { ...identity, profile: readProfile(profile), motion: motionOf(move, move.offset) };
    // Whoever is first in view may be of another scene than the last.
    if (!this.#seen.size) this.#timeline.reset();
    this.#trails.set(who, new Trail(who.motion, this.#timeline.stamp(tick), this.#snapDistance));
    this.#seen.set(move.entity, { who, at: move.offset });
    this.characters.add(who);
    return who;
  }

  move(move: PackedMove, tick: number): Character {
    const seen = this.#find(move.entity);
    seen.at = plus(seen.at, move.offset);
    seen.who.motion = motionOf(move, seen.at);
    this.#trails.get(seen.who)?.add(seen.who.motion, this.#timeline.stamp(tick), this.#timeline.shownMs);
    return seen.who;
  }

  changeProfile({ entity, profile }: ProfileChange): Character {
    const { who } = this.#find(entity);
    who.profile = readProfile(profile);
    return who;
  }

  leave(entity: number): Character {
    const { who } = this.#find(entity);
    this.#seen.delete(entity);
    this.characters.delete(who);
    return who;
  }

  #find(entity: number): Seen {
    const seen = this.#seen.get(entity);
    if (!seen) throw new Error(`entity ${entity} is not in view`);
    return seen;
  }
}

function motionOf(move: PackedMove, at: Hundredths): Character['motion'] {
  let point = at;
  const path = move.path.map((step) => {
    point = plus(point, step);
    return vectorOf(point);
  });
  const { facingTenths, stopped, speedHundredths } = move;
  return { position: vectorOf(at), facing: facingTenths / 10, stopped, path, speed: speedHundredths / 100 };
}

function plus(a: Hundredths, b: Hundredths): Hundredths {
  return [(a[0] + b[0]) | 0, (a[1] + b[1]) | 0, (a[2] + b[2]) | 0];
}

function vectorOf([x, y, z]: Hundredths): Vector {
  return { x: x / 100, y: y / 100, z: z / 100 };
}
