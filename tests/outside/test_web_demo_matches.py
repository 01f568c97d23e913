"""What leads to the browser demo's matches and what follows them: the gate, the vote, the result and its reward."""

import contextlib
import itertools
import math

import pytest
from conftest import wait_for
from playwright.sync_api import expect
from web_demo import Demo, Tab

CITY, MEADOW, GATE, GATE_RADIUS = 1, 2, (0, -30), 3
SMALL = {"viewport": {"width": 720, "height": 520}}
PHONE = {"viewport": {"width": 667, "height": 375}, "has_touch": True, "is_mobile": True}

# While `network.isDeaf` the page hears nothing of the game server. `network.cut()` then breaks its connections.
BAD_NETWORK = """
const sockets = [];
window.network = { isDeaf: false, cut: () => sockets.splice(0).forEach((socket) => socket.close()) };
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    sockets.push(this);
    this.addEventListener('message', (event) => network.isDeaf && event.stopImmediatePropagation());
  }
};
"""
# A real match takes minutes to win, so the result gets three captures that no snapshot has shown.
WIN = """
const edit = (text) => text.replace(/("captures": ?\\[)\\d/, (_, before) => `${before}3`);
const parse = JSON.parse;
JSON.parse = (text) => parse(edit(text));
Response.prototype.json = async function () { return JSON.parse(await this.text()) };
"""
# Hides the tab as soon as its player is on the gate.
HIDE_ON_GATE = """async () => {
  const z = () => Number(document.querySelector('#position').textContent.split(',')[1]);
  while (z() > -28) await new Promise(requestAnimationFrame);
  document.dispatchEvent(new Event('visibilitychange'));
  await new Promise(requestAnimationFrame);
}"""
PANELS = """[...document.querySelectorAll('section, #chat, #hint, #feed p, #rocket')]
  .map((panel) => panel.getBoundingClientRect().toJSON()).filter((box) => box.width)"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with contextlib.closing(Demo(tmp_path_factory.mktemp("demo") / "log")) as demo:
        yield demo


def enter_arena(*tabs):
    for tab in tabs:
        tab.put(CITY, *GATE)
    for tab in tabs:
        expect(tab["signs"]).to_contain_text("flag")


def vote(tab):
    # The bots' own result may be in front of the button by now.
    tab["vote"].click(force=True)


def expect_off_the_gate(tab):
    """Waits until the page and the server agree on where the player stands."""

    def agreed_place():
        x, _, z = tab.demo.call("GET", tab.player)["position"]
        return math.dist(tab.numbers("position") or (0, 0), (x, z)) < 1 and (x, z)

    assert math.dist(wait_for(agreed_place), GATE) > GATE_RADIUS


def test_two_matches_earn_the_guild_and_the_peak_and_no_reload_or_lost_link_hides_a_result(browser, demo):
    tab = Tab(browser, demo, BAD_NETWORK, **SMALL)
    enter_arena(tab)
    vote(tab)
    expect(tab["dialog"]).to_be_visible()
    tab.page.reload()
    expect(tab["dialog"]).to_contain_text("level 6, and in the guild")
    expect_off_the_gate(tab)
    tab.click("Back to the city")

    enter_arena(tab)
    room = f"/v1/rooms/{demo.call('GET', tab.player)['seats'][-1]['room']}"
    tab.page.evaluate("network.isDeaf = true")
    vote(tab)
    # A room that has its verdict would wait 10 s for the deaf seat. Stopped now, it still counts as finished.
    wait_for(lambda: demo.call("GET", room)["state"] in ("settling", "finished"))
    assert demo.call("DELETE", room)["state"] == "finished"
    tab.page.evaluate("network.cut(), network.isDeaf = false")
    expect(tab["dialog"]).to_contain_text("level 11")
    tab.click("Back to the city")
    expect(tab["reconnecting"]).to_be_hidden()

    for scene, x, z, sign, place in [(CITY, 54, 0, "Guild door", "Guild hall"), (MEADOW, 30, -425, "guide", "Peak")]:
        tab.put(scene, x, z)
        wait_for(lambda x=x, z=z: tab.numbers("position") == [x, z])
        tab.click(sign)
        expect(tab["place"]).to_have_text(place)
    tab.page.reload()
    expect(tab["place"]).to_have_text("Peak")
    expect(tab["progress"]).to_have_text("Level 11, in the guild")
    assert tab.troubles == [] and not tab["dialog"].is_visible()


def test_a_tab_that_is_hidden_as_it_passes_over_the_gate_does_not_stop_on_it(browser, demo):
    tab = Tab(browser, demo, **SMALL)
    tab.put(CITY, 0, -24)
    wait_for(lambda: tab.numbers("position") == [0, -24])
    # The player is in the middle once the camera has come to rest, and the gate is below it.
    tab.page.evaluate("async () => { for (let n = 0; n < 30; n++) await new Promise(requestAnimationFrame) }")
    tab.page.evaluate(f"() => void (window.hiding = ({HIDE_ON_GATE})())")
    tab.mouse.click(360, 400)
    tab.page.evaluate("hiding")
    expect_off_the_gate(tab)


def test_a_vote_is_seen_by_the_other_player_and_the_score_behind_the_result_is_the_last(browser, demo):
    ada, bob = Tab(browser, demo, WIN, **SMALL), Tab(browser, demo, **PHONE)
    expect_a_clear_field(bob, "phone-town")
    enter_arena(ada, bob)
    vote(ada)
    expect(bob["vote"]).to_have_text("Vote to end (1 of 2)")
    expect_a_clear_field(bob, "phone-arena")
    vote(bob)
    expect(ada["dialog"]).to_contain_text("Blue 3 :")
    assert ada.numbers("score")[0] == 3


def expect_a_clear_field(tab, name):
    """On a phone that is held sideways, no panel is on another, or in the middle half of the screen."""
    tab.page.screenshot(path=tab.folder / f"{name}.png")
    boxes, height = tab.page.evaluate(PANELS), PHONE["viewport"]["height"]
    # The rocket's button is the one that is narrow, and lies under a thumb at the edge.
    assert all(box["bottom"] < height / 4 or box["top"] > height * 3 / 4 or box["width"] < 60 for box in boxes), boxes
    for a, b in itertools.combinations(boxes, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_one_who_talks_far_from_everyone_is_told_that_nobody_hears(browser, demo):
    tab = Tab(browser, demo, **SMALL)
    tab.click("Market")
    expect(tab["company"]).to_have_text("Near: 0 players, 0 NPCs")
    tab.page.get_by_placeholder("those near you").fill("Anyone?")
    tab.keys.press("Enter")
    expect(tab["log"]).to_contain_text("Nobody is near enough to hear you.")
