"""The browser demo, started by its one command and played by keyboard and mouse in headless Chromium."""

import itertools
import math
import os
import re
import shutil
import signal
import socket

import pytest
from conftest import is_listening, wait_for
from playwright.sync_api import expect
from web_demo import Demo, Tab

NAME = "<img src=x onerror=f()>"
MARKUP = "<script>alert(1)</script><b>sad dawdle</b>"

# Colours that only one thing has.
PAVING, MEADOW, BUBBLE, FLOOR = (226, 212, 184), (181, 211, 107), (255, 255, 255), (43, 60, 88)
OWN_FIGHTER, RED_FIGHTER = (255, 209, 102), (255, 152, 152)


@pytest.fixture
def start(tmp_path):
    demos = []

    def start(*flags, **options):
        demos.append(Demo(tmp_path / f"log{len(demos)}", *flags, **options))
        return demos[-1]

    yield start
    for demo in demos:
        demo.close()


def test_two_tabs_meet_and_one_travels_and_fights(start, browser, tmp_path):
    demo = start()
    ada, bob = (Tab(browser, demo) for _ in range(2))
    meet(ada, bob)
    assert bob.troubles == []
    bob.page.close()
    ada.click("Peak")
    expect(ada["toast"]).to_contain_text("you need level 10 or more. Finish matches in the arena")
    fight(ada)
    travel(ada)
    assert ada.troubles == []

    # Ctrl-C, which a terminal sends to the whole group.
    ports = [int(port) for port in re.findall(r"http://127.0.0.1:(\d+)", demo.log.read_text())]
    os.killpg(demo.process.pid, signal.SIGINT)
    expect(ada["reconnecting"]).to_be_visible()
    wait_for(lambda: not any(map(is_listening, ports)) and not list(tmp_path.glob("tickshard-demo-*")))


def meet(ada, bob):
    bob.page.get_by_label("Your name").fill(NAME)
    bob.keys.press("Enter")
    expect(ada["nearby"]).to_contain_text(NAME)
    expect(bob["nearby"]).to_contain_text(ada["name"].input_value())
    expect(ada["company"]).to_have_text(re.compile(r"1 player, [1-9]\d* NPC"))

    x, _ = bob.numbers("position")
    with bob.holding("d"):
        wait_for(lambda: bob.numbers("position")[0] > x + 3)
    # The text has W, A, S and D in it, and the last key stays down until the other tab has drawn a few frames.
    bob.keys.press("Enter")
    with bob.holding("w"):
        before = bob.numbers("position")
        ada.shows("square", {PAVING: 20_000})
    bob.keys.type(MARKUP)
    bob.keys.press("Enter")
    for tab in (ada, bob):
        expect(tab["log"]).to_contain_text(f"{NAME} w{MARKUP}")
        assert tab.page.locator("body script, body img, #log b").count() == 0
    assert bob.numbers("position") == before

    def greet():
        """Again for each look, since a bubble fades."""
        bob.keys.press("Enter")
        bob.keys.insert_text("Hello! Is anyone up for a match of capture the flag?")
        bob.keys.press("Enter")

    ada.shows("chat", {PAVING: 20_000, BUBBLE: 3000}, greet)


def fight(tab):
    tab.enter_arena()
    tab.try_lag()
    # Walls may be in the way, and the bots may down the player, so it tries each way in turn.
    start, keys = tab.numbers("server-position"), itertools.cycle("dsdw")

    def has_walked():
        with tab.holding(next(keys)):
            tab.page.evaluate("async () => { for (let n = 0; n < 10; n++) await new Promise(requestAnimationFrame) }")
        return math.dist(start, tab.numbers("server-position")) > 2

    wait_for(has_walked)
    tab.shows("arena", {FLOOR: 10_000, OWN_FIGHTER: 30})

    def has_hit():
        if tab["dialog"].is_visible():
            # The bots have settled it among themselves.
            tab.mouse.up()
            tab.click("Back to the city")
            wait_for(lambda: tab.numbers("position")[1] > -22)
            tab.enter_arena()
        own, enemies = tab.find(OWN_FIGHTER, RED_FIGHTER)
        if own and enemies:
            nearest = min(enemies, key=lambda place: math.dist(place, own[-1]))
            body = [place for place in enemies if math.dist(place, nearest) < 16]
            tab.mouse.move(*(sum(axis) / len(body) for axis in zip(*body, strict=True)))
            # A press on a panel would be no shot.
            if tab.page.locator("canvas:hover").count():
                tab.mouse.down()
        return tab.numbers("hits")[0] > 0

    wait_for(has_hit)
    tab.mouse.up()
    tab.page.screenshot(path=tab.folder / "fight.png")

    # A click that does not wait, since the bots' own result may be in front of the button by now.
    tab.page.get_by_text("End the match").click(force=True)
    expect(tab["dialog"]).to_be_visible()
    expect(tab["dialog"]).to_contain_text(re.compile(r"Blue \d : \d Red"))
    tab.click("Back to the city")
    expect(tab["place"]).to_be_visible()


def travel(tab):
    tab.try_lag()
    tab.click("North gate")
    expect(tab["place"]).to_have_text("Meadow")
    tab.shows("meadow", {MEADOW: 100_000})
    tab["travel"].get_by_role("button", name="City").click()
    expect(tab["place"]).to_have_text("City")
    for point, x in [("Market", 300), ("Square", 0)]:
        tab["travel"].get_by_role("button", name=point).click()
        wait_for(lambda x=x: abs(tab.numbers("position")[0] - x) < 20)


@pytest.mark.parametrize("flag", ["--port", "--game-port"])
def test_a_taken_port_is_named(start, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken. Add `-- {flag} 0`" in start(f"{flag}={port}").complaint()


def test_a_missing_cargo_is_named(start, tmp_path):
    for program in ("node", "npm", "sh"):
        (tmp_path / program).symlink_to(shutil.which(program))
    assert "Install Rust" in start(server="", PATH=str(tmp_path)).complaint()
