"""The console in headless Chromium."""

import subprocess

import pytest
from conftest import ADMIN_TOKEN, BINARIES, wait_for
from playwright.sync_api import expect

NAME = "<script>alert(1)</script><img src=x onerror=alert(2)>"
expect.set_options(timeout=60_000)


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def page(server, browser):
    """Signed in. Any error, breach of the page's policy or dialog but a confirmation fails the test."""
    page, troubles = browser.new_page(viewport={"width": 1400, "height": 860}), []
    page.on("pageerror", troubles.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.on("dialog", lambda it: it.accept() if it.type == "confirm" else (troubles.append(it), it.dismiss()))
    page.goto(server.url)
    for token, note in [("wrong", "until this tab is closed"), (ADMIN_TOKEN, "refused that token")]:
        expect(page.locator("dialog[open]")).to_contain_text(note)
        page.get_by_label("Admin token").fill(token)
        page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#health")).to_have_text("healthy")
    yield page
    assert troubles == [] and page.locator("main script, main img").count() == 0


def test_a_player_named_like_a_script_is_found_moved_and_kicked(server, page):
    server.log_in(9007199254740993, NAME)
    page.get_by_label("Find a player").fill("<SCRIPT>alert")
    page.keyboard.press("Enter")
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
    expect(page.get_by_text("in no scene")).to_be_visible()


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
