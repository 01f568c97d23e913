"""A page whose JavaScript is stopped altogether stays in its scene, because the browser answers WebSocket pings."""

import subprocess
import sys
import time

import jwt
from conftest import ROOT, TICKET_SECRET, free_port, is_listening, wait_for

SILENCE_S = 30

LOG_IN = """async ([url, ticket]) => {
  const { SceneClient } = await import('./sdk.js');
  const seen = (window.seen = { sockets: 0, events: [], longestGapMs: 0 });
  let heardMs;
  class Watched extends WebSocket {
    constructor(url) {
      super(url);
      seen.sockets++;
      this.addEventListener('message', () => {
        const now = performance.now();
        seen.longestGapMs = Math.max(seen.longestGapMs, now - (heardMs ?? now));
        heardMs = now;
      });
    }
  }
  window.scene = SceneClient.connect(url, { login: { ticket }, WebSocket: Watched });
  for (const type of ['placed', 'dropped', 'left', 'corrected', 'message', 'closed', 'error']) {
    scene.on(type, () => seen.events.push(type));
  }
  scene.on('placed', ({ position }) => (window.position = position));
  await new Promise((done) => ['arrived', 'closed'].forEach((type) => scene.on(type, done)));
}"""
STEP = """(by) => {
  position.x += by;
  scene.report({ position, facing: 0, stopped: true });
  return position.x;
}"""
OTHER = "[...scene.view].find((who) => !who.npc)"


def test_a_stopped_page_keeps_its_connection_and_its_view(serve, browser, run, tmp_path):
    typescript, port, server = ROOT / "sdk/typescript", free_port(), serve()
    bundle = ["src/index.ts", "--bundle", "--format=esm", f"--outfile={tmp_path}/page/sdk.js"]
    subprocess.run([typescript / "node_modules/.bin/esbuild", *bundle], cwd=typescript, check=True)
    run([sys.executable, "-m", "http.server", str(port), "--bind=127.0.0.1", "--directory=page"])
    wait_for(lambda: is_listening(port))

    def log_in(player):
        # Each has a context, and so a process, of its own: stopping one does not stop the other.
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}")
        ticket = jwt.encode({"sub": str(player), "zone": 1, "exp": int(time.time()) + 60}, TICKET_SECRET)
        page.evaluate(LOG_IN, [f"ws://{server.listen}", ticket])
        return page

    hidden, walker = log_in(1), log_in(2)
    for page in hidden, walker:
        wait_for(lambda page=page: page.evaluate(OTHER))

    debugger, pauses = hidden.context.new_cdp_session(hidden), []
    debugger.on("Debugger.paused", lambda event: pauses.append(event))
    debugger.send("Debugger.enable")
    debugger.send("Debugger.pause")
    # Playwright hands over events only during a call.
    wait_for(lambda: walker.wait_for_timeout(10) or pauses)
    until = time.monotonic() + SILENCE_S + 3
    while time.monotonic() < until:
        x = walker.evaluate(STEP, 1 / 32)
        time.sleep(0.5)
    assert not walker.evaluate(OTHER)["profile"]["dropped"], "the server dropped the stopped page"
    debugger.send("Debugger.resume")

    wait_for(lambda: abs(hidden.evaluate(OTHER)["motion"]["position"]["x"] - x) < 0.01)
    assert hidden.evaluate("scene.send(1, Uint8Array.of(1), 2n)")
    wait_for(lambda: "message" in walker.evaluate("seen.events"))
    assert walker.evaluate("seen.events") == ["placed", "message"]
    seen = hidden.evaluate("seen")
    assert (seen["sockets"], seen["events"]) == (1, ["placed"])
    assert seen["longestGapMs"] > SILENCE_S * 1000, "the page was not stopped"
