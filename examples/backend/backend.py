"""A studio's backend at its smallest: it signs tickets, creates matches, and pays out each result once.

docs/backend.md says how to run it. It has no accounts: anyone who asks is the player that they name.
"""

import json
import os
import sqlite3
import sys
import time
import urllib.request
from contextlib import closing
from typing import Any

import jwt
from flask import Flask, request
from standardwebhooks import Webhook, WebhookVerificationError

API = os.environ.get("TICKSHARD_API", "http://127.0.0.1:7401")
ADMIN_TOKEN = os.environ.get("TICKSHARD_ADMIN_TOKEN", "")
TICKET_SECRET = os.environ["TICKSHARD_TICKET_SECRET"]
WEBHOOK = Webhook(os.environ["TICKSHARD_WEBHOOK_SECRET"])

app = Flask(__name__)


def database() -> sqlite3.Connection:
    db = sqlite3.connect("rewards.db")
    db.execute("CREATE TABLE IF NOT EXISTS rewards (room, player, coins, PRIMARY KEY (room, player))")
    return db


@app.post("/tickets/<int:player>")
def sign_ticket(player: int) -> dict[str, str]:
    claims = {"sub": str(player), "zone": 1, "name": f"Player {player}", "exp": int(time.time()) + 60}
    return {"ticket": jwt.encode(claims, TICKET_SECRET, algorithm="HS256")}


@app.put("/matches/<key>/<int:first>/<int:second>")
def create_match(key: str, first: int, second: int) -> dict[str, Any]:
    """The key makes it safe to repeat. Players who are logged in get their tokens from tickshard too."""
    seats = [{"player": str(first), "side": 0}, {"player": str(second), "side": 1}]
    body = json.dumps({"key": key, "type": "lockstep", "seats": seats}).encode()
    call = urllib.request.Request(f"{API}/v1/rooms", body, {"Authorization": f"Bearer {ADMIN_TOKEN}"})
    with urllib.request.urlopen(call, timeout=30) as answer:
        room = json.load(answer)
    return {"room": room["id"], "tokens": [seat["token"] for seat in room["seats"]]}


@app.post("/webhook")
def take_event() -> tuple[str, int]:
    try:
        event = WEBHOOK.verify(request.get_data(), dict(request.headers))
    except WebhookVerificationError:
        return "not from tickshard\n", 401
    room = event["data"]
    verdict = room["result"]["verdict"] if event["type"] == "room.ended" else None
    if verdict and verdict["agreement"] in ("agreed", "majority", "ruled"):
        # An event can come twice. The table's key makes that one reward, and it is committed before the answer.
        with closing(database()) as db, db:
            for seat, outcome in zip(room["seats"], room["result"]["seats"], strict=True):
                coins = 0 if outcome["exit"] else 10
                db.execute("INSERT OR IGNORE INTO rewards VALUES (?, ?, ?)", (room["id"], seat["player"], coins))
    return "", 204


@app.get("/coins/<int:player>")
def read_coins(player: int) -> dict[str, int]:
    with closing(database()) as db:
        (coins,) = db.execute("SELECT total(coins) FROM rewards WHERE player = ?", (str(player),)).fetchone()
    return {"coins": int(coins)}


if __name__ == "__main__":
    app.run(port=int(sys.argv[1]) if len(sys.argv) > 1 else 7402)
