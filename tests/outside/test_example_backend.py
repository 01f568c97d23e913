"""The example backend, with the example game."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from datetime import UTC, datetime

import pytest
from conftest import BINARIES, ROOT, SECRETS, WEBHOOK_SECRET, free_port, is_listening, wait_for
from standardwebhooks import Webhook


def test_it_signs_a_ticket_creates_a_match_and_pays_its_result_once(serve, run):
    port, secret = free_port(), {"TICKSHARD_WEBHOOK_SECRET": WEBHOOK_SECRET}
    server = serve(TICKSHARD_WEBHOOK_URL=f"http://127.0.0.1:{port}/webhook", **secret)
    script = ROOT / "examples/backend/backend.py"
    run([sys.executable, script, str(port)], env=SECRETS | secret | {"TICKSHARD_API": server.url})
    wait_for(lambda: is_listening(port))

    def call(method, path, data=None, headers=None):
        request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, headers or {}, method=method)
        with urllib.request.urlopen(request) as answer:
            return json.loads(answer.read() or "null")

    server.log_in(7, ticket=call("POST", "/tickets/7")["ticket"])
    match = call("PUT", "/matches/m-1/7/8")
    assert call("PUT", "/matches/m-1/7/8") == match
    player = server.call("GET", "/v1/players/1/7")
    assert (player["name"], player["seats"][0]["token"]) == ("Adventurer", match["tokens"][0])

    games = [run([BINARIES / "skirmish", token]) for token in match["tokens"]]
    assert [game.wait() for game in games] == [0, 0]
    wait_for(lambda: call("GET", "/coins/7")["coins"])

    event, now = json.dumps(server.call("GET", "/v1/events?type=room.ended")["events"][0]), datetime.now(UTC)
    headers = {"webhook-id": "again", "webhook-timestamp": str(int(now.timestamp())), "content-type": "text/json"}
    headers["webhook-signature"] = Webhook(WEBHOOK_SECRET).sign("again", now, event)
    call("POST", "/webhook", event.encode(), headers)
    with pytest.raises(urllib.error.HTTPError, match="401"):
        call("POST", "/webhook", event.replace('"7"', '"9"').encode(), headers)
    assert [call("GET", f"/coins/{player}")["coins"] for player in (7, 8, 9)] == [10, 10, 0]


def test_it_credits_the_drops_of_the_example_shop_and_sells_each_item_once(serve, run):
    port, secret = free_port(), {"TICKSHARD_WEBHOOK_SECRET": WEBHOOK_SECRET}
    backend = f"http://127.0.0.1:{port}"
    urls = {"TICKSHARD_WEBHOOK_URL": f"{backend}/webhook", "TICKSHARD_WEBHOOK_ASK_URL": f"{backend}/ask"}
    server = serve((ROOT / "examples/shop/tickshard.toml").read_text(), "shop", **urls, **secret)
    run([sys.executable, ROOT / "examples/backend/backend.py", str(port)], env=SECRETS | secret)
    wait_for(lambda: is_listening(port))

    def shop(*deeds):
        ticket = json.load(urllib.request.urlopen(f"{backend}/tickets/ada", b""))["ticket"]
        shopper = run([BINARIES / "shopper", server.listen, ticket, *deeds], stdout=subprocess.PIPE, text=True)
        return [line.split(" (")[0] for line in shopper.communicate()[0].splitlines()]

    assert shop("sword", "cake") == ["you have only 0 gold", "that is not for sale"]
    assert shop("slay", "slay", "slay") == ["you got 5 gold"] * 3
    wait_for(lambda: json.load(urllib.request.urlopen(f"{backend}/purses/ada"))["gold"] == 15)
    assert shop("sword", "sword", "shield") == ["sold, and you have 5 gold"] * 2 + ["you have only 5 gold"]
