// Logs in and runs the frames. The player is always in the town, and during a match in the arena too.
import { SceneClient } from '@tickshard/client';
import { logIn } from './backend';
import { identify } from './identity';
import { Input } from './input';
import { LaggySocket } from './lag';
import { Lobby } from './lobby';
import { Matches } from './matches';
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

const { url, ticket, progress } = await logIn(identity.player);
const scene = SceneClient.connect(url, { login: { ticket }, profile: { name: identity.name }, WebSocket: LaggySocket });
const town = new Town(scene, identity, stage);
town.showProgress(progress);
const matches = new Matches(scene, identity, town, stage);
const lobby = new Lobby(scene, identity);

scene.on('dropped', () => (find('reconnecting').hidden = false));
scene.on('redirected', () => (find('reconnecting').hidden = false));
scene.on('placed', () => (find('reconnecting').hidden = true));
scene.on('closed', async ({ reason, detail }) => {
  find('reconnecting').hidden = true;
  await ask('Disconnected', detail || reason, 'Connect again');
  location.reload();
});

let lastMs = performance.now();
requestAnimationFrame(function frame() {
  requestAnimationFrame(frame);
  const nowMs = performance.now();
  const screen = matches.current ?? town;
  screen.frame(input, nowMs, Math.min((nowMs - lastMs) / 1000, LONGEST_FRAME_S));
  lobby.frame(nowMs);
  showRoundTrip(screen.roundTripMs);
  input.endFrame();
  lastMs = nowMs;
});
