// A lockstep game that adds up its frames. `referee.rs` has the same game for the clients.
import { defineLockstep } from 'tickshard';

export default defineLockstep({
  start: () => ({ frames: 0, sum: 0 }),
  frame(game, { index, seed, inputs }) {
    game.frames = index;
    game.sum += seed + inputs.reduce((sum, { sender, data }) => sum + sender + (data[0] ?? 0), 0);
  },
  checksum: ({ sum }) => sum,
  result: ({ frames, sum }) => (frames === 400 ? sum : undefined),
});
