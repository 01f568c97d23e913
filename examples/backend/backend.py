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
    db.execute("CREATE TABLE IF NOT EXISTS loot (room, player, items, PRIMARY KEY (room, player))")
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


def pay_out(db: sqlite3.Connection, room: dict[str, Any]) -> None:
    """An event can come twice. The tables' keys make that one reward."""
    result = room["result"]
    # An arena's rules name the loot, and players keep it however the room ended.
    for player, items in (result["data"] or {}).get("loot", {}).items():
        db.execute("INSERT OR IGNORE INTO loot VALUES (?, ?, ?)", (room["id"], player, json.dumps(items)))
    if result["verdict"] and result["verdict"]["agreement"] in ("agreed", "majority", "ruled"):
        prize = 5 if result["cut_short_by"] else 10
        stayed = {seat["player"] for seat in result["seats"] if not seat["exit"]}
        for player in {seat["player"] for seat in result["seats"] + result["former_seats"]}:
            coins = prize if player in stayed else 0
            db.execute("INSERT OR IGNORE INTO rewards VALUES (?, ?, ?)", (room["id"], player, coins))


@app.post("/webhook")
def take_event() -> tuple[str, int]:
    try:
        event = WEBHOOK.verify(request.get_data(), dict(request.headers))
    except WebhookVerificationError:
        return "not from tickshard\n", 401
    if event["type"] == "room.ended":
        # The reward is committed before the answer.
        with closing(database()) as db, db:
            pay_out(db, event["data"])
    return "", 204


@app.get("/coins/<int:player>")
def read_coins(player: int) -> dict[str, int]:
    with closing(database()) as db:
        (coins,) = db.execute("SELECT total(coins) FROM rewards WHERE player = ?", (str(player),)).fetchone()
    return {"coins": int(coins)}


@app.get("/loot/<int:player>")
def read_loot(player: int) -> dict[str, list[str]]:
    with closing(database()) as db:
        rows = db.execute("SELECT items FROM loot WHERE player = ? ORDER BY room", (str(player),)).fetchall()
    return {"items": [item for (items,) in rows for item in json.loads(items)]}


if __name__ == "__main__":
    app.run(port=int(sys.argv[1]) if len(sys.argv) > 1 else 7402)
