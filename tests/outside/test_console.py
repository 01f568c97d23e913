"""The console in headless Chromium."""

import json
import re
import signal
import subprocess
import time
from datetime import datetime
from urllib.parse import quote, urlsplit

import jwt
import pytest
from conftest import ADMIN_TOKEN, BINARIES, ROOT, SECRETS, TICKET_SECRET, is_listening, wait_for
from playwright.sync_api import expect

NAME = "<script>alert(1)</script><img src=x onerror=alert(2)>"
expect.set_options(timeout=60_000)

# Each seat reports at a frame, leaves at a frame, or does both.
PLAY = """
import { LockstepClient } from './src/index.ts';
for (const { token, report, reports_at, leaves_at } of JSON.parse(process.argv[2])) {
  const room = LockstepClient.join(token);
  room.on('joined', () => room.ready());
  const loop = setInterval(() => {
    for (const { index } of room.frames()) {
      if (index === reports_at) room.reportEnd(new TextEncoder().encode(report));
      if (index === leaves_at) room.leave();
    }
  }, 16);
  room.on('ended', () => clearInterval(loop));
}
"""


@pytest.fixture
def server(serve):
    return serve('shards = 1\nqueues.duel = { room = "lockstep", rating = "mmr" }')


@pytest.fixture
def page(server, browser):
    """Signed in. Any error, breach of the page's policy or dialog but a confirmation fails the test."""
    page, troubles = browser.new_page(viewport={"width": 1400, "height": 860}), []
    page.on("pageerror", troubles.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.on(
        "dialog",
        lambda dialog: dialog.accept() if dialog.type == "confirm" else (troubles.append(dialog), dialog.dismiss()),
    )
    page.goto(server.url)
    for token, note in [("wrong", "until this tab is closed"), (ADMIN_TOKEN, "refused that token")]:
        expect(page.locator("dialog[open]")).to_contain_text(note)
        page.get_by_label("Admin token").fill(token)
        page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#health")).to_have_text("healthy")
    yield page
    assert troubles == [] and page.locator("main script, main img").count() == 0


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def fact(page, name):
    return page.locator(f"dt:text-is('{name}') + dd")


def log_in_to_zone(server, zone, player):
    claims = {"sub": str(player), "zone": zone, "exp": int(time.time()) + 60}
    return server.log_in(player, ticket=jwt.encode(claims, TICKET_SECRET))


def play(server, folder, *parts):
    """Plays a lockstep room to its end, with each part on a side of its own, and returns its id."""
    room = server.create_room(seats=[{"player": str(side + 1), "side": side} for side in range(len(parts))])
    sdk, program = ROOT / "sdk/typescript", folder / "play.mjs"
    bundle = [sdk / "node_modules/.bin/esbuild", "--bundle", "--format=esm", f"--outfile={program}"]
    subprocess.run(bundle, cwd=sdk, input=PLAY, text=True, check=True)
    seats = json.dumps([part | {"token": seat["token"]} for part, seat in zip(parts, room["seats"], strict=True)])
    subprocess.run(["node", "--experimental-websocket", program, seats], check=True, timeout=90)
    return room["id"]


def test_a_player_named_like_a_script_is_found_moved_and_kicked(server, page):
    server.log_in(9007199254740993, NAME)
    search(page, "<SCRIPT>alert")
    expect(page.get_by_role("cell", name=NAME)).to_be_visible()
    page.get_by_role("link", name="9007199254740993").click()
    expect(page.get_by_role("heading", name=NAME)).to_be_visible()

    page.get_by_label("Scene", exact=True).select_option("2")
    page.get_by_role("button", name="Move").click()
    expect(page.get_by_role("link", name="scene 2")).to_be_visible()
    assert server.call("GET", "/v1/players/1/9007199254740993")["scene"] == 2

    page.get_by_label("Reason").fill("x" * 201)
    page.get_by_role("button", name="Kick").click()
    expect(page.locator("output")).to_have_text("expected 1 to 200 bytes")
    page.get_by_label("Reason").fill("rude")
    page.get_by_role("button", name="Kick").click()
    expect(fact(page, "State")).to_have_text("offline")


def test_an_offline_player_is_barred_in_the_zone_that_is_chosen_and_its_bar_is_shown_and_lifted(server, page):
    log_in_to_zone(server, 1, 7)
    search(page, "7")
    page.get_by_label("Zone", exact=True).fill("2")
    page.get_by_role("button", name="Open").click()
    expect(fact(page, "Bar")).to_have_text("none")
    page.get_by_label("Length of the bar").select_option("1 day")
    page.get_by_role("button", name="Bar", exact=True).click()
    expect(page.locator("output")).to_have_text("Barred player 7 of zone 2.")
    expect(fact(page, "Bar")).to_contain_text("until")
    until = fact(page, "Bar").inner_text().removeprefix("until ")
    assert datetime.fromisoformat(until).timestamp() == pytest.approx(time.time() + 86_400, abs=300)
    assert b"barred" in log_in_to_zone(server, 2, 7)
    assert server.call("GET", "/v1/players/1/7")["zone"] == 1

    page.get_by_role("link", name="Bars").click()
    expect(page.get_by_role("row").nth(1).get_by_role("cell")).to_have_text(["7", "2", until])
    page.get_by_role("link", name="7", exact=True).click()
    page.get_by_role("button", name="Lift the bar").click()
    expect(fact(page, "Bar")).to_have_text("none")
    assert b"barred" not in log_in_to_zone(server, 2, 7)
    # A second operator's page may still show the bar.
    server.call("DELETE", "/console/bars/2/7")
    assert server.call("GET", "/v1/players/2/7")["zone"] == 2
    expect(fact(page, "State")).to_have_text("online")


def test_the_page_of_queues_follows_who_waits_and_who_is_matched(server, page):
    def enter(player, rating):
        server.call("POST", "/v1/queues/duel/entries", {"players": [{"player": player, "attrs": {"mmr": rating}}]})

    enter("1", 1500)
    page.get_by_role("link", name="Queues").click()
    cells = page.get_by_role("row").nth(1).get_by_role("cell")
    expect(cells).to_contain_text(["duel", "lockstep", "1", "1"])
    enter("2", 1540)
    expect(cells).to_contain_text(["duel", "lockstep", "0", "0", " s", "40.0", "2"])


def test_a_player_whose_id_is_any_text_is_found_mapped_unseated_and_barred(server, page):
    account = "auth0|a/b?c#<i> %41+&"
    server.log_in(account, "Ann")
    number = server.call("GET", f"/v1/players/1/{quote(account, safe='')}")["number"]
    search(page, account)
    page.get_by_role("link", name=account).click()
    expect(fact(page, "Id")).to_have_text(f"{account} in zone 1")
    expect(fact(page, "Number")).to_have_text(number)
    fact(page, "Where").get_by_role("link").click()
    expect(page.get_by_role("heading", name="Sees 0")).to_be_visible()

    room = server.create_room(seats=[{"player": account}, {"player": "2"}])["id"]
    page.goto(f"{server.url}/#/room/{room}")
    page.get_by_role("button", name="Free the seat").click()
    expect(page.locator("output")).to_have_text(f"Player {account} no longer has seat 0.")
    page.get_by_role("link", name=account).click()
    expect(fact(page, "State")).to_have_text("online")
    page.get_by_role("button", name="Bar", exact=True).click()
    expect(fact(page, "Bar")).to_contain_text("until")

    search(page, number)
    page.locator("section", has_text="The player with this number").get_by_role("link", name=account).click()
    page.locator("section", has_text="Barred until").get_by_role("link", name=account).click()
    page.get_by_role("button", name="Lift the bar").click()
    expect(fact(page, "Bar")).to_have_text("none")


def test_a_search_says_when_it_is_cut_short_and_finds_a_room_by_its_key(server, page):
    for player in range(1, 52):
        server.log_in(player, "Anna" if player > 1 else "Ann")
    search(page, "ann")
    expect(page.get_by_text("More players match than these 50")).to_be_visible()
    search(page, "anna")
    expect(page.get_by_role("heading", name="anna")).to_be_visible()
    expect(page.get_by_role("cell", name="Anna")).to_have_count(50)
    expect(page.get_by_text("More players match")).to_have_count(0)

    room = server.create_room(key="cup/final & 2?")
    search(page, "cup/final & 2?")
    page.get_by_role("link", name=room["id"]).click()
    expect(page.get_by_role("heading", name=f"Room {room['id']}")).to_be_visible()


def test_an_action_shows_that_it_waits_and_says_plainly_when_the_server_or_a_proxy_fails(server, page):
    server.log_in(1)
    page.goto(f"{server.url}/#/player/1/1")
    held, kick, note = [], page.get_by_role("button", name="Kick"), page.locator("output")
    page.route("**/kick", lambda route: held.append(route))
    doubt = " It may or may not have done this."
    for status, words in [
        (None, "The server does not answer."),
        (502, "A proxy answered in the server's place, with status 502."),
        (200, "A proxy answered in the server's place, with status 200."),
    ]:
        kick.click()
        expect(note).to_have_text("Waiting for the server…")
        expect(kick).to_be_disabled()
        route = wait_for(lambda: page.wait_for_timeout(10) or held).pop()
        if status:
            route.fulfill(status=status, content_type="text/html", body="<h1>A proxy's page</h1>")
        else:
            route.abort()
        expect(note).to_have_text(words + doubt)


def test_a_click_on_the_map_shows_a_players_view(server, page):
    server.log_in(1, NAME)
    page.get_by_role("link", name="Scenes").click()
    page.get_by_role("link", name="city").click()
    expect(page.get_by_text("1 players")).to_be_visible()
    # The map opens with its players in the middle.
    page.get_by_role("img", name="A map of the scene").click()
    expect(page.get_by_role("heading", name=NAME)).to_be_visible()
    expect(page.get_by_role("heading", name="Sees 0")).to_be_visible()
    server.log_in(2, NAME)
    page.get_by_role("link", name=NAME).click()
    expect(page.get_by_text("2 in zone 1")).to_be_visible()


def test_the_map_of_an_instance_that_closes_is_emptied(server, page):
    server.log_in(1, "Ann")
    instance = server.call("POST", "/v1/players/1/1/transfer", {"scene": 5})["instance"]
    page.goto(f"{server.url}/#/scene/{instance}/1")
    expect(page.get_by_role("heading", name="Sees 0")).to_be_visible()
    canvas = page.get_by_role("img", name="A map of the scene")
    is_drawn = "map => map.getContext('2d').getImageData(0, 0, map.width, map.height).data.some(Boolean)"
    assert canvas.evaluate(is_drawn)
    server.call("DELETE", f"/v1/scenes/{instance}")
    expect(page.get_by_text("This instance is not open.")).to_be_visible()
    assert not canvas.evaluate(is_drawn) and page.get_by_text("Ann").count() == 0


def test_a_verdict_names_the_side_that_was_not_heard_and_an_unconfirmed_one_shows_no_result(server, page, tmp_path):
    room = play(server, tmp_path, {"report": "0 wins", "reports_at": 30}, {"leaves_at": 1})
    page.goto(f"{server.url}/#/room/{room}")
    expect(fact(page, "Verdict")).to_have_text("agreed, by forfeit")
    expect(fact(page, "Not heard")).to_have_text("side 1, which went before the end")
    expect(fact(page, "Result")).to_have_text("0 wins")
    expect(page.get_by_role("row").nth(2)).to_contain_text(re.compile(r"left at frame \d+none"))

    winner = {"report": "0 wins", "reports_at": 5, "leaves_at": 5}
    room = play(server, tmp_path, winner, {"report": "0 wins", "reports_at": 45})
    page.goto(f"{server.url}/#/room/{room}")
    expect(fact(page, "Not heard")).to_have_text("side 0, which reported the same and left")
    expect(fact(page, "Verdict")).to_have_text("agreed")

    room = play(server, tmp_path, winner, {"report": "1 wins", "reports_at": 45})
    page.goto(f"{server.url}/#/room/{room}")
    expect(fact(page, "Verdict")).to_have_text("unconfirmed")
    expect(fact(page, "Not heard")).to_have_text("side 0")
    expect(fact(page, "Result")).to_contain_text("None, since")
    first, second = (seat["report_frame"] for seat in server.call("GET", f"/v1/rooms/{room}")["result"]["seats"])
    expect(page.get_by_role("row").nth(1)).to_contain_text(f"0 winsframe {first}withdrawn")
    expect(page.get_by_role("row").nth(2)).to_contain_text(f"1 winsframe {second}")


def test_a_player_who_has_only_a_seat_is_shown_with_its_room_and_a_cancelled_room_says_so(server, page):
    room = server.create_room(seats=[{"zone": 2, "player": "9"}])["id"]
    page.goto(f"{server.url}/#/player/2/9")
    expect(fact(page, "State")).to_contain_text("has a seat")
    page.get_by_role("link", name=room).click()
    server.call("DELETE", f"/v1/rooms/{room}", {"detail": "the cup is put off"})
    expect(fact(page, "Why")).to_have_text("cancelled")
    expect(fact(page, "Detail")).to_have_text("the cup is put off")


def test_a_room_shows_its_seats_and_then_its_result_and_replay(server, page, run):
    room = server.create_room(key=NAME, seats=[{"player": "1"}, {"player": "2"}])
    page.get_by_role("link", name="Rooms").click()
    expect(page.get_by_role("cell", name=NAME)).to_be_visible()
    page.get_by_role("link", name=room["id"]).click()
    expect(page.get_by_text("absent")).to_have_count(2)

    games = [run([BINARIES / "skirmish", seat["token"]], stdout=subprocess.DEVNULL) for seat in room["seats"]]
    expect(page.get_by_text("online")).to_have_count(2)
    expect(page.get_by_role("row").nth(1)).to_contain_text("%")
    server.call("POST", "/v1/players/1/2/kick")
    expect(page.get_by_text("hosted by seat 0")).to_be_visible()
    games[0].kill()
    page.get_by_label("Reason").fill(NAME)
    page.get_by_role("button", name="Cancel the room").click()
    expect(page.get_by_text("kicked at frame")).to_be_visible()

    page.get_by_role("link", name="Results").click()
    expect(page.get_by_role("cell", name="cancelled")).to_be_visible()
    page.get_by_role("link", name=room["id"]).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the replay").click()
    assert run([BINARIES / "tickshard", "replay", download.value.path()]).wait() == 0


def test_the_overview_follows_the_load_and_says_when_the_server_drains_or_is_gone(server, page):
    bots = server.load("scene --players 40 --seconds 60")
    expect(page.locator(".tiles section").first).to_have_text("Players in scenes40")
    has_line = (
        "it => it.getContext('2d').getImageData(0, 0, it.width, it.height).data.some((v, i) => i % 4 == 1 && v > 220)"
    )
    wait_for(lambda: page.get_by_role("img", name="Players and seats").evaluate(has_line))
    bots.kill()
    server.create_room()
    server.call("POST", "/v1/drain")
    expect(page.get_by_role("alert")).to_contain_text("The server is draining")
    server.process.kill()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_a_frozen_server_is_no_longer_called_healthy_within_5_s_of_the_pages_own_clock(server, page):
    # The page's clock stands still but for these 5 s, so a loaded machine changes nothing.
    page.clock.install()
    page.reload()
    expect(page.locator("#health")).to_have_text("healthy")
    page.clock.pause_at(datetime.fromtimestamp(time.time() + 3600))
    server.process.send_signal(signal.SIGSTOP)
    page.wait_for_timeout(500)
    page.clock.run_for(5000)
    assert page.locator("#health").inner_text() == "needs attention"
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    server.process.send_signal(signal.SIGCONT)
    page.clock.resume()
    expect(page.locator("#health")).to_have_text("healthy")


def test_a_store_that_hangs_is_not_taken_for_a_server_that_does(page):
    page.route("**/console/webhook", lambda route: None)
    expect(page.get_by_role("alert")).to_have_text("The store cannot be read.")


def test_a_server_that_restarts_with_more_shards_while_the_tab_is_hidden_is_shown_as_it_is(server, page, run):
    expect(page.get_by_role("cell", name="● 0")).to_be_visible()
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
    seconds = server.call("GET", "/console/status?second=0")["second"]
    server.process.kill()
    server.process.wait()
    run([BINARIES / "tickshard", "serve", "--listen=127.0.0.1:0", f"--admin={server.admin}", "--shards=2"], env=SECRETS)
    wait_for(lambda: is_listening(urlsplit(server.url).port))
    wait_for(lambda: server.call("GET", "/console/status?second=0")["second"] > seconds + 1)
    page.evaluate("delete document.hidden")
    expect(page.get_by_role("cell", name="● 1")).to_be_visible()
    expect(page.get_by_text("does not answer")).to_have_count(0)
