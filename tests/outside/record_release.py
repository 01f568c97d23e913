"""Writes a release's folder for test_released.py: `RECORD=tests/released/VERSION pytest` with this file's path."""

import json
import os
import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import surface
from conftest import ROOT, wait_for
from documented import Docs
from test_released import FOR_EVER, postgres

FOLDER = Path(os.environ["RECORD"]).resolve()


def write(name, value):
    (FOLDER / name).write_text(json.dumps(value, separators=(",", ":")) + "\n")


def fill(server):
    """Stores one of everything and kills the server, with a room open. Returns what is to be found again."""
    for kind in ("lockstep", "arena"):
        assert server.load(f"{kind} --players 4 --seconds 2").wait() == 0
    played = [room["id"] for room in server.call("GET", "/v1/rooms?state=finished")["rooms"]]
    cancelled = server.call("DELETE", f"/v1/rooms/{server.create_room(key='cancelled')['id']}")["id"]
    server.call("POST", "/v1/players/1/5/kick", {"bar_s": 2**32 - 1})
    server.log_in(6)
    server.call("POST", "/v1/players/1/6/transfer", {"scene": 2, "position": [12.5, 0, -7], "force": True})
    wait_for(lambda: server.call("GET", "/v1/players/1/6")["scene"] == 2)
    server.call("POST", "/v1/players/1/6/kick")
    wait_for(lambda: server.call("GET", "/v1/events?type=player.logout")["events"])
    left_open = server.create_room()["id"]
    # A cluster copies replays to its database in the background.
    time.sleep(3)
    answers = {path: server.call("GET", path) for path in (f"/v1/rooms/{room}" for room in [*played, cancelled])}
    answers["/v1/events"] = {"events": server.call("GET", "/v1/events")["events"]}
    replays = {room: len(server.bytes("GET", f"/v1/rooms/{room}/replay")) for room in played}
    server.process.kill()
    server.process.wait()
    return {"answers": answers, "open": left_open, "replays": replays}


def test_interfaces(serve):
    server = serve()
    (FOLDER / "names.txt").write_text("\n".join(sorted(filter(Docs(ROOT).shows, surface.names(server)))) + "\n")
    write("openapi.json", server.call("GET", "/openapi.json"))
    shutil.copy(ROOT / "sdk/c/include/tickshard.h", FOLDER)
    shutil.copytree(ROOT / "proto/tickshard", FOLDER / "proto/tickshard")
    shutil.copy(ROOT / "proto/vectors.json", FOLDER / "proto")


def test_data_folder(serve, tmp_path):
    write("data.json", stored := fill(serve(FOR_EVER)))
    shutil.copytree(tmp_path / "tickshard-data/replays", FOLDER / "data/replays")
    with closing(sqlite3.connect(tmp_path / "tickshard-data/tickshard.db")) as database:
        database.execute("VACUUM INTO ?", [str(FOLDER / "data/tickshard.db")])
    files = [FOLDER / f"data/replays/{room}.replay" for room in stored["replays"]]
    write(
        "replays.json",
        {file.name: json.loads(surface.tickshard("replay", file, "--frames", "--json").stdout) for file in files},
    )


def test_cluster(serve, database):
    write("cluster.json", fill(serve(FOR_EVER, TICKSHARD_STORE=database)))
    postgres("pg_dump", database, "--no-owner", "--file", dump := FOLDER / "cluster.sql")
    # An older psql does not know these commands.
    dump.write_text(re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump.read_text()))
