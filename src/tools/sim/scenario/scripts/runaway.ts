// An arena that goes wrong after a while, in one of the ways that must harm no other room.
import { defineArena } from 'tickshard';

function descend(depth: number): number {
  return descend(depth + 1) + 1;
}

const WAYS = [
  () => {
    throw new Error('as planned');
  },
  () => {
    for (;;) {
      try {
        for (;;);
      } catch {}
    }
  },
  () => {
    for (let list = [0]; ; ) list = list.concat(list);
  },
  () => {
    try {
      descend(0);
    } catch {}
  },
];

export default defineArena({
  start: (arena) => ({ ticksLeft: 1 + arena.random(400) }),
  tick(arena, state) {
    if (--state.ticksLeft === 0) WAYS[arena.random(WAYS.length)]?.();
  },
});
