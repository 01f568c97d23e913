"""The browser demo's ways to find a match: dropping in, the list, a private code, and the queue."""

import contextlib
import re

import pytest
from playwright.sync_api import expect
from web_demo import Demo, Tab

CITY, GATE = 1, (0, -30)
SMALL = {"viewport": {"width": 720, "height": 520}}


@pytest.fixture
def tabs(browser, tmp_path):
    with contextlib.closing(Demo(tmp_path / "log")) as demo:
        tabs = [Tab(browser, demo, **SMALL) for _ in range(2)]
        yield tabs
        assert [tab.troubles for tab in tabs] == [[], []]


def choose(tab, choice):
    tab.click("Find a match")
    tab.click(choice)


def room_of(tab):
    """Waits until the tab plays."""
    expect(tab["match"]).to_be_visible()
    expect(tab["signs"]).to_contain_text("flag")
    return tab.demo.call("GET", tab.player)["seats"][-1]["room"]


def leave(tab):
    tab.click("Leave")
    expect(tab["place"]).to_be_visible()


def test_a_second_player_joins_from_the_list_and_by_dropping_in_and_is_rewarded(tabs):
    ada, bob = tabs
    choose(ada, "Play now")
    room = room_of(ada)
    bob.click("Find a match")
    expect(bob["rooms"]).to_have_text(re.compile(r"Blue \d : \d Red1 of 6 players"))
    bob.page.screenshot(path=bob.folder / "lobby.png")
    bob.click("1 of 6 players")
    assert room_of(bob) == room
    expect(bob["invitation"]).to_be_hidden()

    leave(bob)
    choose(bob, "Play now")
    assert room_of(bob) == room
    for tab in tabs:
        tab["vote"].click(force=True)
    for tab in tabs:
        expect(tab["dialog"]).to_contain_text("level 6")


def test_a_private_match_is_not_listed_and_its_code_outlasts_a_reload(tabs):
    ada, bob = tabs
    choose(ada, "Private match")
    room = room_of(ada)
    expect(ada["invitation"]).to_be_visible()
    code = ada["invitation-code"].text_content()
    ada.page.reload()
    expect(ada["invitation"]).to_be_visible()
    assert (room_of(ada), ada["invitation-code"].text_content()) == (room, code)
    ada.page.screenshot(path=ada.folder / "private.png")

    bob.click("Find a match")
    for typed in ["<b>no</b>", "AAAA-AAAA"]:
        bob["code"].fill(typed)
        bob["code"].press("Enter")
        expect(bob["lobby-trouble"]).to_contain_text("code")
    expect(bob["rooms"]).to_be_empty()
    bob["code"].fill(code.lower())
    bob["code"].press("Enter")
    assert room_of(bob) == room


def test_a_duel_is_declined_and_then_accepted_and_the_gate_ends_a_wait(tabs):
    ada, bob = tabs
    choose(ada, "Duel")
    expect(ada["queue"]).to_contain_text("Looking for a rival")
    ada.page.reload()
    expect(ada["queue"]).to_be_visible()
    choose(bob, "Duel")
    expect(ada["accept"]).to_be_visible()
    ada.page.screenshot(path=ada.folder / "queue.png")
    ada.click("Accept")
    bob.click("Decline")
    expect(bob["queue"]).to_be_hidden()
    expect(ada["queue"]).to_contain_text("Looking for a rival")

    choose(bob, "Duel")
    for tab in tabs:
        tab.click("Accept")
    assert room_of(ada) == room_of(bob)

    leave(ada)
    choose(ada, "Duel")
    expect(ada["queue"]).to_be_visible()
    ada.put(CITY, *GATE)
    room_of(ada)
    leave(ada)
    expect(ada["play"]).to_be_enabled()
