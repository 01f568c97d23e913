// A scene that keeps a roll of its players across reloads, and throws if that is ever wrong.
import { defineScene, type Player, type Scene } from 'tickshard';
import { VERSION } from './version.ts';

interface Roll {
  players: Set<Player>;
  lastCall: number;
}

function call(scene: Scene, roll: Roll): void {
  const here = scene.playersNear({ x: 0, z: 0 }, 200);
  if (here.length !== roll.players.size || here.some((player) => !roll.players.has(player))) {
    throw new Error(`version ${VERSION} has the wrong players`);
  }
  if (scene.time === roll.lastCall) throw new Error('the timer has doubled');
  roll.lastCall = scene.time;
}

export default defineScene<Roll>({
  start(scene) {
    scene.every(0.5, call);
    return { players: new Set(), lastCall: -1 };
  },
  reloaded: (scene) => void scene.every(0.5, call),
  entered: (_, roll, player) => void roll.players.add(player),
  exited(_, roll, player) {
    if (!roll.players.delete(player)) throw new Error('a stranger has left');
  },
});
