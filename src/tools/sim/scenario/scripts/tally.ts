// An arena that counts all that happens in it, in every sort of value that a reload has to carry over.
import { type Arena, defineArena, defineKind, type Entity, field } from 'tickshard';
import { VERSION } from './version.ts';

const Pawn = defineKind(1, { steps: field.int() });
const Spark = defineKind(2);

class Tally {
  ticks = 0;
  beats = 0;
  asked = 0;
  commands = 0n;
  versions = [VERSION];
  pawns = new Map<number, Entity & { steps: number }>();
  sparks = new Set<Entity>();

  /** An instance that had kept its old class would answer with an old version. */
  version(): number {
    return VERSION;
  }
}

function beat(arena: Arena, tally: Tally): void {
  tally.beats++;
  const spark = arena.spawn(Spark, { x: Math.random() ** 2 * 40, z: Math.sin(arena.time + tally.asked) * 40 });
  tally.sparks.add(spark);
  arena.after(Math.random(), fade, spark);
}

function fade(_: Arena, tally: Tally, spark: Entity): void {
  if (!tally.sparks.delete(spark)) throw new Error('a handle has changed, or a timer has run twice');
  spark.despawn();
}

function seatPawn(arena: Arena, tally: Tally, seat: number): void {
  tally.pawns.get(seat)?.despawn();
  const pawn = arena.spawn(Pawn, { x: seat, z: 0 }, { owner: seat });
  tally.pawns.set(seat, pawn);
  arena.control(seat, pawn);
}

export default defineArena({
  kinds: [Pawn, Spark],
  start(arena) {
    const tally = new Tally();
    for (const seat of arena.seats) seatPawn(arena, tally, seat);
    arena.every(0.2, beat);
    return tally;
  },
  reloaded(arena, tally) {
    tally.versions.push(tally.version());
    arena.every(0.2, beat);
  },
  admit(_, tally) {
    tally.asked++;
    return undefined;
  },
  joined: seatPawn,
  command(_, tally, { seat }) {
    const pawn = tally.pawns.get(seat);
    if (!pawn) throw new Error('a seat has no pawn');
    pawn.moveTo({ x: pawn.position.x, z: (pawn.position.z + VERSION + Math.random()) % 40 });
    pawn.steps++;
    tally.commands++;
  },
  tick(_, tally) {
    tally.ticks++;
  },
  ending(arena, { ticks, beats, commands, versions }) {
    arena.finish({ ticks, beats, commands: Number(commands), versions });
  },
});
