// Logs in and runs the frames. The player is always in the town, and during a match in the arena too.
import { SceneClient } from '@tickshard/client';
import { Match } from './arena/match';
import { identify } from './identity';
import { Input } from './input';
import { LaggySocket } from './lag';
import { Stage } from './stage';
import { Town } from './town/town';
import { listenToSlider, showRoundTrip } from './ui/network';
import { ask, find } from './ui/page';

/** A longer frame, as after a spell in a hidden tab, counts as this. */
const LONGEST_FRAME_S = 0.25;

const canvas = find<HTMLCanvasElement>('stage');
const stage = new Stage(canvas);
const input = new Input(canvas);
const identity = identify();
listenToSlider();
// What was clicked gives the keys back to the game.
addEventListener('click', ({ detail }) => {
  if (detail) document.querySelector<HTMLElement>(':focus:not([type=text])')?.blur();
});

const server: { url: string } = await (await fetch('server.json')).json();
const scene = SceneClient.connect(server.url, {
  login: { development: { zone: 1, player: identity.player } },
  profile: { name: identity.name },
  WebSocket: LaggySocket,
});
const town = new Town(scene, identity, stage);
let match: Match | undefined;

function enter(next: Match | undefined): void {
  match = next;
  document.body.dataset.mode = match ? 'arena' : 'town';
  stage.cut();
}

// A seat is announced again after each resume and reload, for as long as its room lasts.
scene.on('seated', ({ token }) => {
  if (match) return;
  town.halt();
  const over = () => {
    enter(undefined);
    town.returnFromMatch();
  };
  enter(new Match(token, scene.transport, stage, { nameOf: (player) => town.nameOf(player), over }));
});
scene.on('dropped', () => (find('reconnecting').hidden = false));
scene.on('redirected', () => (find('reconnecting').hidden = false));
scene.on('placed', () => (find('reconnecting').hidden = true));
scene.on('closed', ({ reason, detail }) => {
  find('reconnecting').hidden = true;
  ask('Disconnected', detail || reason, 'Connect again', () => location.reload());
});

let lastMs = performance.now();
requestAnimationFrame(function frame() {
  requestAnimationFrame(frame);
  const nowMs = performance.now();
  const screen = match ?? town;
  screen.frame(input, nowMs, Math.min((nowMs - lastMs) / 1000, LONGEST_FRAME_S));
  showRoundTrip(screen.roundTripMs);
  input.endFrame();
  lastMs = nowMs;
});
