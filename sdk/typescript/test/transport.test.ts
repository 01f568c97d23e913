// How a client finds its way to a server, and back after an outage.
import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { setImmediate as settle } from 'node:timers/promises';
import { LockstepClient, SceneClient, type Transport } from '../dist/index.js';
import { bytes, sceneEvents } from './common.js';
import { FakeRoom, type FakeSocket, fakeWorld, placed, roster, TOKEN } from './fake.js';

/** The URLs of a room, whose token names `play.example.com:7400`, and of a redirect to `address`. */
function urlsAfter(t: TestContext, url: string, address: string, options: Transport = {}): string[] {
  const world = fakeWorld(t);
  const scene = SceneClient.connect(url, { login: { ticket: 't' }, WebSocket: world.WebSocket, ...options });
  const first = world.socket.fire('open').give(placed());
  LockstepClient.join(TOKEN, scene.transport);
  first.give({ $case: 'redirect', value: { address, pass: bytes('pass') } });
  return world.sockets.slice(1).map((socket) => socket.url);
}

test("a room and a redirect keep the path of the scene's URL", (t) => {
  const urls = urlsAfter(t, 'ws://host/game/?key=1', 'b:2');
  assert.deepEqual(urls, ['ws://play.example.com:7400/game/', 'ws://b:2/game/']);
});

test('a room beyond loopback is reached with TLS unless it is told not to', (t) => {
  const { WebSocket, sockets } = fakeWorld(t);
  for (const secure of [undefined, false]) LockstepClient.join(TOKEN, { WebSocket, secure });
  assert.deepEqual(
    sockets.map(({ url }) => url),
    ['wss://play.example.com:7400/', 'ws://play.example.com:7400/'],
  );
});

for (const [address, options, expected] of [
  ['b:2', {}, ['wss://play.example.com:7400/', 'wss://b:2/']],
  ['127.0.0.1.example.com:2', {}, ['wss://play.example.com:7400/', 'wss://127.0.0.1.example.com:2/']],
  ['[::1]:2', {}, ['wss://play.example.com:7400/', 'ws://[::1]:2/']],
  ['b:2', { secure: false }, ['ws://play.example.com:7400/', 'ws://b:2/']],
] as const) {
  test(`ws: on loopback turns TLS off for loopback alone: ${address}, ${JSON.stringify(options)}`, (t) => {
    assert.deepEqual(urlsAfter(t, 'ws://localhost:7400', address, options), expected);
  });
}

/**
 * A scene and a room in Firefox, at its slowest: after a WebSocket has failed it holds the next one back for 400 ms,
 * and for half as long again after each further failure, until one connects. Returns when the scene's resume got
 * through an outage of this length.
 */
async function resumeInFirefox(t: TestContext, outageMs: number, mayFetch: boolean): Promise<number> {
  const world = fakeWorld(t);
  let [ms, isUp] = [0, true];
  const before = Object.getOwnPropertyDescriptor(globalThis, 'navigator');
  const userAgent = 'Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0';
  Object.defineProperty(globalThis, 'navigator', { value: { userAgent }, configurable: true });
  t.after(() => Object.defineProperty(globalThis, 'navigator', before ?? { value: undefined }));
  t.mock.method(globalThis, 'fetch', async (url: URL) => {
    assert.equal(`${url}`, 'https://play.example.com:7400/healthz');
    if (!isUp || !mayFetch) throw new TypeError('NetworkError');
  });

  const options = { login: { ticket: 't' }, WebSocket: world.WebSocket };
  const scene = SceneClient.connect('wss://play.example.com:7400', options);
  const seen = sceneEvents(scene);
  world.socket.fire('open').give(placed());
  LockstepClient.join(TOKEN, scene.transport);
  world.socket.challenge().give(new FakeRoom().packet([roster()]));
  await settle();

  let [failures, heldUntilMs] = [0, 0];
  const fail = (socket: FakeSocket) => {
    heldUntilMs = ms + 400 * 1.5 ** failures++;
    socket.fire('close');
  };
  isUp = false;
  world.sockets.splice(0).forEach(fail);
  for (; !seen.closed.length; ms += 25) {
    isUp = ms >= outageMs;
    const socket = ms >= heldUntilMs ? world.sockets.shift() : undefined;
    if (socket && !socket.closed) {
      if (!isUp) fail(socket);
      else if (socket.fire('open').all('login').length) return ms;
      else [failures, heldUntilMs] = [0, 0];
    }
    world.run(25);
    await settle();
  }
  return Infinity;
}

for (const outageMs of [500, 6000, 10_000, 13_500]) {
  test(`Firefox resumes within the server's 15 s after an outage of ${outageMs} ms`, async (t) => {
    const ms = await resumeInFirefox(t, outageMs, true);
    assert(ms < Math.min(outageMs + 2500, 15_000), `${ms} ms`);
  });
}

test('a page that may not fetch from the server still resumes in Firefox', async (t) => {
  assert((await resumeInFirefox(t, 3000, false)) < 15_000);
});
