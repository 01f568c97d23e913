// The walls of a map, for a client to predict against.
import {
  type Outline,
  type ShutDoors,
  type Vector,
  type WallsPiece,
  wallsDecode,
} from './generated/tickshard/v1/stream.js';
import { atMost } from './limits.js';
import { ByteQueue } from './wire/byte-queue.js';

/** A slide keeps this far from each wall. */
const CLEARANCE = 0.002;
/** A position that is this far inside a wall is only there by rounding. */
const ROUNDING = 0.02;
/** A wall is on another floor if its foot is further than this from half a unit under the player, who may jump 2. */
const STOREY = 1.6;
const SLIDES = 8;
const HAIR = 1e-6;
const MOST_BYTES = 32 << 20;

/** One straight wall. Turn the way from `from` to `to` by a right angle, from x toward z, and it points to the floor. */
export interface Wall {
  from: Vector;
  to: Vector;
  /** It is one side of this door, and counts only while that is shut. */
  door: string | undefined;
}

/** A wall seen from a position: its direction, and how far the position is along it and in front of it. */
type Seen = [x: number, z: number, along: number, before: number, length: number];

export class Walls {
  /** The lines that the middle of a player cannot cross. Those of one ring follow each other. */
  readonly lines: readonly Wall[];
  /** The walls themselves, which stop shots. They are the `lines`, unless players keep a radius from them. */
  readonly faces: readonly Wall[];
  /** The doors' names. */
  readonly doors: readonly string[];
  readonly #isFlat: boolean;
  readonly #shut: () => number[];

  constructor(bytes: Uint8Array, shut: () => number[]) {
    const { outlines, faces, doors } = wallsDecode(bytes);
    const read = ({ points, door = -1 }: Outline): Wall[] => {
      const walls: Wall[] = [];
      let [x, y, z] = [0, 0, 0];
      let from: Vector | undefined;
      for (let at = 0; at < points.length; at += 3) {
        x += points[at] ?? 0;
        y += points[at + 1] ?? 0;
        z += points[at + 2] ?? 0;
        const to = { x: x / 100, y: y / 100, z: z / 100 };
        if (from) walls.push({ from, to, door: doors[door] });
        from = to;
      }
      return walls;
    };
    this.lines = outlines.flatMap(read);
    this.faces = faces.length ? faces.flatMap(read) : this.lines;
    this.doors = doors;
    this.#isFlat = this.lines.every(({ from }) => from.y === this.lines[0]?.from.y);
    this.#shut = shut;
  }

  isShut(door: string): boolean {
    return this.#shut().includes(this.doors.indexOf(door));
  }

  /**
   * Where a move ends if it slides along the walls, as the server's do. The height of `from` says which floor it is on,
   * and that of `to` is kept.
   */
  slide(from: Vector, to: Vector): Vector {
    const [at, near] = [{ ...from, y: to.y }, this.#near(this.lines, from, to)];
    const move = (x: number, z: number, times: number) => {
      at.x += x * times;
      at.z += z * times;
    };
    // The server may have left the player on a wall, or by rounding just inside one.
    for (const wall of near) {
      const [x, z, along, before, length] = see(wall, at);
      const isOn = before > -ROUNDING && before < CLEARANCE / 2 && along > -ROUNDING && along < length + ROUNDING;
      if (isOn) move(-z, x, CLEARANCE - before);
    }
    let [restX, restZ] = [to.x - from.x, to.z - from.z];
    for (let slide = 0; slide < SLIDES && restX * (to.x - from.x) + restZ * (to.z - from.z) > 0; slide++) {
      const [x, z, , before] = first(near, at, restX, restZ)[1] ?? [0, 0, 0, 0];
      const share = x || z ? Math.max((before - CLEARANCE) / (restX * z - restZ * x), 0) : 1;
      move(restX, restZ, share);
      const slid = (restX * x + restZ * z) * (1 - share);
      [restX, restZ] = [x * slid, z * slid];
    }
    return at;
  }

  /** The share of a shot that lies before the first of the `faces`, if it meets one. */
  firstWall(from: Vector, to: Vector): number | undefined {
    return first(this.#near(this.faces, from, to), from, to.x - from.x, to.z - from.z)[0];
  }

  /** The walls that count now, on the floor of a move and perhaps within its reach. */
  #near(walls: readonly Wall[], at: Vector, goal: Vector): Wall[] {
    const reach = Math.hypot(goal.x - at.x, goal.z - at.z) + 2 * ROUNDING;
    return walls.filter(
      ({ from, to, door }) =>
        meets(from.x, to.x, at.x, reach) &&
        meets(from.z, to.z, at.z, reach) &&
        (this.#isFlat || meets(from.y, to.y, at.y - 0.5, STOREY)) &&
        (!door || this.isShut(door)),
    );
  }
}

function meets(from: number, to: number, at: number, margin: number): boolean {
  return Math.min(from, to) - margin <= at && at <= Math.max(from, to) + margin;
}

function see({ from, to }: Wall, at: Vector): Seen {
  const length = Math.hypot(to.x - from.x, to.z - from.z);
  const [x, z, awayX, awayZ] = [(to.x - from.x) / length, (to.z - from.z) / length, at.x - from.x, at.z - from.z];
  return [x, z, awayX * x + awayZ * z, awayZ * x - awayX * z, length];
}

/** The first wall that a way enters from the front, and the share of the way before it. */
function first(walls: Wall[], at: Vector, wayX: number, wayZ: number): [number?, Seen?] {
  let nearest: [number?, Seen?] = [];
  for (const seen of walls.map((wall) => see(wall, at))) {
    const [x, z, along, before, length] = seen;
    const inward = wayX * z - wayZ * x;
    const [share, there] = [before / inward, along + ((wayX * x + wayZ * z) * before) / inward];
    const enters = before >= 0 && inward > before && there >= -HAIR && there <= length + HAIR;
    if (enters && share < (nearest[0] ?? 1)) nearest = [share, seen];
  }
  return nearest;
}

/** Puts the walls together from the pieces that the server sends. */
export class WallsReceiver {
  walls: Walls | undefined;
  /** The indexes of the doors that are shut, which may come before the walls do. */
  #shut: number[] = [];
  #pieces = new ByteQueue();

  /** Returns whether there are walls now. An empty piece says that there are none. */
  take(news: WallsPiece | ShutDoors): boolean {
    if ('doors' in news) this.#shut = news.doors;
    else {
      this.#pieces.push(news.bytes);
      atMost("a map's size in bytes", this.#pieces.length, MOST_BYTES);
      if (!news.left && news.bytes.length) this.walls = new Walls(this.#pieces.bytes, () => this.#shut);
    }
    return !!this.walls;
  }

  /** The walls will be sent from their start again, if they are not whole. */
  forgetPieces(): void {
    this.#pieces = new ByteQueue();
  }

  /** The player has been placed anew, and all doors are open until it is told otherwise. */
  restart(isSameMap: boolean): void {
    if (!isSameMap) this.walls = undefined;
    this.#shut = [];
    this.#pieces = new ByteQueue();
  }
}
