// Everyone sees everyone. A command is a heading, in which it moves its fighter a step.
import { defineArena, defineKind } from 'tickshard';

const Fighter = defineKind(1);

export default defineArena({
  kinds: [Fighter],
  start(arena) {
    const fighters = arena.seats.map((seat) => {
      const fighter = arena.spawn(Fighter, { x: 0, z: 0 }, { owner: seat, relevance: 'always' });
      arena.control(seat, fighter);
      return fighter;
    });
    return { fighters };
  },
  command(_arena, { fighters }, { seat, data }) {
    const fighter = fighters[seat];
    const heading = (data[0] / 128) * Math.PI;
    const { x, z } = fighter.position;
    fighter.facing = (heading * 180) / Math.PI;
    fighter.moveTo({ x: x + Math.cos(heading) / 5, z: z + Math.sin(heading) / 5 });
  },
});
