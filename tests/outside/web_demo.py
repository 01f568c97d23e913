"""The browser demo's one command, and a tab of it in headless Chromium."""

import base64
import contextlib
import json
import os
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

from conftest import BINARIES, ROOT, wait_for
from playwright.sync_api import expect

START = ["npm", "start", "--prefix", "examples/web", "--", "--port=0", "--game-port=0", "--admin-port=0"]
SERVER = os.environ.get("TICKSHARD") or str(BINARIES / "tickshard")
expect.set_options(timeout=60_000)

# The places that have each colour, in a screenshot or else on the canvas as it is now.
FIND_COLOURS = """async ([png, colours]) => {
  const bytes = png && Uint8Array.from(atob(png), (letter) => letter.charCodeAt(0));
  const image = png ? await createImageBitmap(new Blob([bytes])) : document.querySelector('canvas');
  const pen = new OffscreenCanvas(image.width, image.height).getContext('2d', { willReadFrequently: true });
  pen.drawImage(image, 0, 0);
  const { data, width } = pen.getImageData(0, 0, image.width, image.height);
  return JSON.stringify(colours.map(([r, g, b]) => {
    const places = [];
    for (let at = 0; at < data.length; at += 4) {
      const gap = Math.abs(data[at] - r) + Math.abs(data[at + 1] - g) + Math.abs(data[at + 2] - b);
      if (gap < 5) places.push([(at / 4) % width, Math.floor(at / 4 / width)]);
    }
    return places;
  }));
}"""


class Demo:
    def __init__(self, log, *flags, server=SERVER, **env):
        self.log, env = log, os.environ | {"TICKSHARD": server, "TMPDIR": str(log.parent)} | env
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*START, *flags], cwd=ROOT, env=env, stdout=output, stderr=output, start_new_session=True
            )

    def address(self):
        wait_for(lambda: "Ctrl-C" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"Play at +(\S+)", self.log.read_text())[1]

    def complaint(self):
        assert self.process.wait(90) != 0
        return self.log.read_text()

    def call(self, method, path, body=None):
        url = re.search(r"The console is (\S+)/", self.log.read_text())[1] + path
        request = urllib.request.Request(url, body and json.dumps(body).encode(), method=method)
        with urllib.request.urlopen(request) as answer:
            return json.load(answer)

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Tab:
    def __init__(self, browser, demo, script="", **device):
        self.page = browser.new_page(**{"viewport": {"width": 1100, "height": 640}} | device)
        self.demo, self.troubles = demo, []
        self.folder = Path(os.environ.get("SCREENSHOTS", demo.log.parent))
        self.page.add_init_script(script)
        self.page.set_default_timeout(60_000)
        self.page.on("pageerror", lambda error: self.troubles.append(error))
        self.page.on("console", lambda line: line.type == "error" and self.troubles.append(line.text))
        self.page.on("dialog", lambda dialog: (self.troubles.append(dialog.message), dialog.dismiss()))
        with self.page.expect_request("**/login") as login:
            self.page.goto(demo.address())
        self.player = f"/v1/players/1/{login.value.url.split('/')[-2]}"
        self.keys, self.mouse = self.page.keyboard, self.page.mouse
        expect(self["place"]).to_have_text("City")

    def __getitem__(self, id):
        return self.page.locator(f"#{id}")

    def numbers(self, id):
        return [int(digits) for digits in re.findall(r"-?\d+", self[id].text_content())]

    def put(self, scene, x, z):
        """Has the server move its player, which saves a long walk."""
        self.demo.call("POST", f"{self.player}/transfer", {"scene": scene, "position": [x, 0, z]})

    def click(self, button):
        self.page.get_by_role("button", name=button).click()

    @contextlib.contextmanager
    def holding(self, key):
        self.keys.down(key)
        yield
        self.keys.up(key)

    def find(self, *colours, png=None):
        return json.loads(self.page.evaluate(FIND_COLOURS, [png and base64.b64encode(png).decode(), colours]))

    def shows(self, name, least_pixels, before_each=lambda: None):
        """Waits for a screenshot with at least so much of each colour, and keeps it."""

        def look():
            before_each()
            found = self.find(*least_pixels, png=self.page.screenshot(path=self.folder / f"{name}.png"))
            return all(len(places) >= least for places, least in zip(found, least_pixels.values(), strict=True))

        wait_for(look)

    def try_lag(self):
        for key, holds in [("End", lambda ms: ms >= 280), ("Home", lambda ms: ms < 200)]:
            self["lag"].press(key)
            wait_for(lambda holds=holds: any(map(holds, self.numbers("round-trip"))))
        self["lag"].blur()

    def enter_arena(self):
        self.click("Arena gate")
        expect(self["match"]).to_be_visible()
        expect(self["signs"]).to_contain_text("Red flag")
