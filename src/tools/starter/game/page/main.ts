// Starts the page. The session lasts, while `game.ts` and all that it imports are swapped at each save.
import * as first from './game.ts';
import { Session } from './session.ts';

/** A change to one of these needs the page to be loaded again. Its player then resumes where it was. */
const LASTING = ['index.html', 'page/main.ts', 'page/session.ts', 'page/input.ts', 'shared/protocol.ts'];

const session = new Session(document.querySelector<HTMLMetaElement>('meta[name=tickshard-server]')?.content ?? '');
let game = first;
let last = performance.now();

function frame(now: number): void {
  requestAnimationFrame(frame);
  game.frame(session, Math.min(Math.max(now - last, 0) / 1000, 0.1));
  last = now;
}
requestAnimationFrame(frame);

addEventListener('tickshard:change', async (event) => {
  const { files, base } = (event as CustomEvent<{ files: string[]; base: string }>).detail;
  if (files.some((file) => LASTING.includes(file))) return;
  event.preventDefault();
  game = await import(`${base}page/game.ts`);
});

// For a look from the browser's console.
Object.assign(globalThis, { session });
