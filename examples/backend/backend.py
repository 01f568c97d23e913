"""A studio's backend at its smallest: it signs tickets, creates matches, pays out each result and drop once, and sells.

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
from flask import Flask, abort, request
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
    db.execute("CREATE TABLE IF NOT EXISTS drops (key PRIMARY KEY, player, gold)")
    db.execute("CREATE TABLE IF NOT EXISTS sales (player, item, price, PRIMARY KEY (player, item))")
    return db


@app.post("/tickets/<player>")
def sign_ticket(player: str) -> dict[str, str]:
    claims = {"sub": player, "name": "Adventurer", "exp": int(time.time()) + 60}
    return {"ticket": jwt.encode(claims, TICKET_SECRET, algorithm="HS256")}


@app.put("/matches/<key>/<first>/<second>")
def create_match(key: str, first: str, second: str) -> dict[str, Any]:
    """The key makes it safe to repeat. Players who are logged in get their tokens from tickshard too."""
    seats = [{"player": first, "side": 0}, {"player": second, "side": 1}]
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


def credit_drop(db: sqlite3.Connection, key: str, drop: dict[str, Any]) -> None:
    """The drop's row is the credit, so a drop that comes twice is credited once."""
    db.execute("INSERT OR IGNORE INTO drops VALUES (?, ?, ?)", (key, drop["player"], drop["gold"]))


def purse(db: sqlite3.Connection, player: str) -> dict[str, Any]:
    (earned,) = db.execute("SELECT total(gold) FROM drops WHERE player = ?", (player,)).fetchone()
    prices = dict(db.execute("SELECT item, price FROM sales WHERE player = ? ORDER BY item", (player,)))
    return {"gold": int(earned) - sum(prices.values()), "items": list(prices)}


def verified_body() -> Any:
    try:
        return WEBHOOK.verify(request.get_data(), dict(request.headers))
    except WebhookVerificationError:
        abort(401, "not from tickshard")


@app.post("/webhook")
def take_event() -> tuple[str, int]:
    event = verified_body()
    # What the event brings is committed before the answer.
    with closing(database()) as db, db:
        if event["type"] == "room.ended":
            pay_out(db, event["data"])
        elif event["type"] == "game.event" and event["data"]["kind"] == "drop":
            credit_drop(db, event["data"]["key"], event["data"]["data"])
    return "", 204


@app.post("/ask")
def sell() -> dict[str, Any]:
    """A player pays for an item once. So if this answer is lost, the player can safely buy again."""
    question = verified_body()["data"]
    if question["kind"] != "buy":
        abort(400, "the only question is `buy`")
    player, item, price = (question["data"][name] for name in ("player", "item", "price"))
    with closing(database()) as db, db:
        # Two orders at once must not spend the same gold.
        db.execute("BEGIN IMMEDIATE")
        if purse(db, player)["gold"] >= price:
            db.execute("INSERT OR IGNORE INTO sales VALUES (?, ?, ?)", (player, item, price))
        left = purse(db, player)
    return {"sold": item in left["items"], "gold": left["gold"]}


@app.get("/purses/<player>")
def read_purse(player: str) -> dict[str, Any]:
    with closing(database()) as db:
        return purse(db, player)


@app.get("/coins/<player>")
def read_coins(player: str) -> dict[str, int]:
    with closing(database()) as db:
        (coins,) = db.execute("SELECT total(coins) FROM rewards WHERE player = ?", (player,)).fetchone()
    return {"coins": int(coins)}


@app.get("/loot/<player>")
def read_loot(player: str) -> dict[str, list[str]]:
    with closing(database()) as db:
        rows = db.execute("SELECT items FROM loot WHERE player = ? ORDER BY room", (player,)).fetchall()
    return {"items": [item for (items,) in rows for item in json.loads(items)]}


if __name__ == "__main__":
    app.run(port=int(sys.argv[1]) if len(sys.argv) > 1 else 7402)
