"""`tickshard new` and `tickshard dev`, from a copy of the program with nothing on the PATH, in headless Chromium."""

import re
import shutil
import subprocess
import urllib.error
import urllib.request

import pytest
from conftest import BINARIES, wait_for
from playwright.sync_api import expect

expect.set_options(timeout=60_000)
WHERE = "(session.dungeon ? session.dungeon.own : session.me).position"
HEROES = "session.dungeon.entities().filter((entity) => entity.kind === 1)"


class Game:
    def __init__(self, run, tmp_path):
        self.run, self.folder, self.log = run, tmp_path / "my game", tmp_path / "log"
        self.program = shutil.copy(BINARIES / "tickshard", tmp_path)
        assert self.command("new", self.folder, cwd=tmp_path).returncode == 0

    def command(self, *words, cwd=None):
        return subprocess.run(
            [self.program, *words],
            cwd=cwd or self.folder,
            env={"PATH": ""},
            check=False,
            capture_output=True,
            text=True,
        )

    def dev(self):
        free = "127.0.0.1:0"
        with self.log.open("w") as log:
            words = [self.program, "dev", "--page", free, "--listen", free, "--admin", free]
            self.run(words, cwd=self.folder, env={"PATH": ""}, stdout=log, stderr=log)
        self.url = wait_for(lambda: re.search(r"Play at (\S+)", self.log.read_text()))[1]

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def tab(self, browser):
        tab = browser.new_page(viewport={"width": 640, "height": 400})
        tab.set_default_timeout(60_000)
        tab.goto(self.url)
        return tab


@pytest.fixture
def game(run, tmp_path):
    return Game(run, tmp_path)


def walk(tab, *stops):
    """Steers with the keys, from inside the page so that a slow machine does not overshoot."""
    tab.evaluate(
        """async (stops) => {
          const hold = (code, down) => dispatchEvent(new KeyboardEvent(down ? 'keydown' : 'keyup', { code }));
          for (const [x, z] of stops) {
            for (let frames = 0; frames < 3000; frames++) {
              const [dx, dz] = [x - session.me.position.x, z - session.me.position.z];
              const keys = { KeyD: dx > 0.4, KeyA: dx < -0.4, KeyS: dz > 0.4, KeyW: dz < -0.4 };
              Object.entries(keys).forEach(([code, down]) => hold(code, down));
              if (!Object.values(keys).includes(true)) break;
              await new Promise(requestAnimationFrame);
            }
          }
        }""",
        stops,
    )


def watch_for_drops(tab):
    tab.evaluate("""() => {
      globalThis.drops = [];
      for (const type of ['dropped', 'placed', 'closed']) session.town.on(type, () => drops.push(type));
    }""")


def test_two_tabs_shop_and_go_down_together_while_saves_show_and_drop_nobody(game, browser):
    game.dev()
    first, second = tabs = [game.tab(browser), game.tab(browser)]
    for tab in tabs:
        expect(tab.locator("#status")).to_contain_text("gold")
        tab.wait_for_function("session.town.walls && [...session.town.view].some((who) => !who.npc)")
        watch_for_drops(tab)

    walk(first, (13.5, 11.5), (9.5, 11.3))
    first.get_by_role("button", name="Swift boots").click()
    expect(first.locator("#status")).to_contain_text("boots")

    game.edit("shared/shop.ts", "price: 15", "price: 999")
    expect(first.get_by_role("button", name="Bright sword")).to_contain_text("999 gold")
    first.get_by_role("button", name="Bright sword").click()
    expect(first.locator("#notice")).to_contain_text("That costs 999 gold")
    expect(first.locator("#status")).to_contain_text("boots")

    for tab in tabs:
        walk(tab, (13.5, 12), (20.5, 12))
        tab.get_by_role("button", name="Go down").click()
        expect(tab.locator("#status")).to_have_text("7 slimes left")
    for tab in tabs:
        tab.wait_for_function(f"{HEROES}.length === 2")
        expect(tab.locator("#party")).to_be_hidden()
    assert first.evaluate("session.dungeon.field(session.dungeon.own, 'items')") == ["boots"]
    assert second.evaluate("session.dungeon.field(session.dungeon.own, 'name') === session.name")
    before = second.evaluate(WHERE)
    second.keyboard.down("ArrowLeft")
    second.wait_for_function(f"{WHERE}.x < {before['x'] - 0.3}")

    game.edit("rules/dungeon.ts", "  ending(arena) {", "  reloaded: (arena) => finish(arena, true),\n  ending(arena) {")
    for tab in tabs:
        expect(tab.locator("#notice")).to_contain_text("You cleared the dungeon")
        expect(tab.locator("#place")).to_have_text("Lantern Town")
        assert tab.evaluate("drops") == []
        expect(tab.locator("#tickshard-errors")).to_have_count(0)

    replay = wait_for(lambda: next((game.folder / "tickshard-data/replays").glob("*.replay"), None))
    shutil.rmtree(game.folder / "rules")
    wait_for(lambda: game.command("replay", replay).returncode == 0)
    assert re.search(r"frame \d+ reload", game.command("replay", replay).stdout)


def test_a_friend_joins_a_private_dungeon_by_its_code_and_a_stranger_gets_another(game, browser):
    game.dev()
    host, friend, stranger = tabs = [game.tab(browser) for _ in range(3)]
    for tab in tabs:
        tab.wait_for_function("session.me && session.town.walls")
        walk(tab, (13.5, 12), (20.5, 12))
    host.get_by_role("button", name="Open a private dungeon").click()
    expect(host.locator("#party")).to_be_visible()
    code = host.locator("#party-code").text_content()
    stranger.get_by_role("button", name="Go down").click()
    expect(stranger.locator("#status")).to_have_text("7 slimes left")

    # The letters that steer do not while a code is typed.
    before, field = friend.evaluate(WHERE), friend.get_by_label("A friend's code")
    field.press_sequentially("aaaa aaaa", delay=50)
    field.press("Enter")
    expect(friend.locator("#notice")).to_contain_text("The gate stays shut")
    assert friend.evaluate(WHERE) == before
    field.fill(code.lower())
    field.press("Enter")
    expect(friend.locator("#party-code")).to_have_text(code)
    host.reload()
    expect(host.locator("#party-code")).to_have_text(code)
    host.wait_for_function(f"{HEROES}.length === 2")
    assert stranger.evaluate(f"{HEROES}.length") == 1

    friend.evaluate("session.dungeon.leave()")
    host.wait_for_function(f"{HEROES}.length === 1")
    field.press("Enter")
    host.wait_for_function(f"{HEROES}.length === 2")
    expect(host.locator("#tickshard-errors")).to_have_count(0)


def test_errors_show_in_the_page_until_they_are_mended(game, browser):
    game.edit("rules/town.ts", "const COINS = 10;", "const COINS = ;")
    game.dev()
    tab = game.tab(browser)
    errors = tab.locator("#tickshard-errors")
    expect(errors).to_contain_text("rules/town.ts, line 7: Unexpected token")
    game.edit("rules/town.ts", "const COINS = ;", "const COINS = 10;")
    expect(tab.locator("#status")).to_contain_text("gold")
    expect(errors).to_have_count(0)
    watch_for_drops(tab)

    game.edit("page/town.ts", "'Lantern Town'", "'<b>Bell Town")
    expect(errors).to_contain_text("page/town.ts, line")
    expect(tab.locator("#place")).to_have_text("Lantern Town")
    game.edit("page/town.ts", "Bell Town", "Bell Town'")
    expect(tab.locator("#place")).to_have_text("<b>Bell Town")
    assert tab.evaluate("drops") == []

    game.edit("rules/town.ts", "collectCoins", "gatherCoins")
    expect(errors).to_contain_text("a timer needs `collectCoins` of rules/town.ts, which is gone")
    game.edit("rules/town.ts", "gatherCoins", "collectCoins")
    expect(errors).to_have_count(0)

    game.edit("rules/town.ts", "playersNear(coin.position,", "playersNear(mark(scene, '<gait>').position,")
    expect(errors).to_contain_text(re.compile(r"no object named <gait>\s+at mark \(rules/town.ts:\d+\)\s+at collect"))
    game.edit("rules/town.ts", "mark(scene, '<gait>')", "coin")
    expect(errors).to_have_count(0)
    expect(tab.locator("#status")).to_contain_text("gold")


def test_the_browser_gets_nothing_but_the_games_own_assets(game, tmp_path):
    (tmp_path / "secret.json").write_text("{}")
    (game.folder / "linked.json").symlink_to(tmp_path / "secret.json")
    game.dev()
    (game.folder / "tickshard-data/note.json").write_text("{}")

    def status(path, **headers):
        try:
            return urllib.request.urlopen(urllib.request.Request(game.url + path, headers=headers)).status
        except urllib.error.HTTPError as error:
            return error.code

    assert [status("/maps/town.tmj"), status("/@3/shared/shop.ts")] == [200, 200]
    hidden = ["/tickshard.toml", "/tickshard-data/note.json", "/.tickshard/api/index.ts", "/linked.json"]
    outside = ["/../secret.json", "/%2e%2e/secret.json", f"/{tmp_path}/secret.json"]
    assert {status(path) for path in hidden + outside} == {404}
    assert status("/", Host="game.example.com") == 403


def test_the_game_passes_its_tests_and_the_type_checker_and_a_failure_names_its_line(game):
    assert "3 passed, 0 failed" in game.command("test").stdout
    assert 'script "rules/town.ts": scene' in game.command("check").stdout
    subprocess.run(["tsc", "--project", game.folder], check=True)

    game.edit("rules/dungeon.ts", "slime.health -= hero.items.includes('sword') ? 2 : 1;", "slime.health = 'none';")
    failed = game.command("test")
    assert failed.returncode == 1
    assert re.search(r"`health`: expected a whole number.*\n +at strike \(rules/dungeon.ts:\d+\)", failed.stdout)
    typed = subprocess.run(["tsc", "--project", game.folder], check=False, capture_output=True, text=True)
    assert "Type 'string' is not assignable to type 'number'" in typed.stdout

    again = game.command("new", ".")
    assert again.returncode == 2 and "is not empty" in again.stderr
