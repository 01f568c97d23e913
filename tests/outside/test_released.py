"""What each release's user docs showed is still there, and what it stored still opens."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import surface
from conftest import ROOT, wait_for
from documented import Docs

RELEASES = sorted(folder for folder in (ROOT / "tests/released").iterdir() if folder.is_dir())
released = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
# What was promised and has been taken back, as these tests print it.
WITHDRAWN = set(re.findall(r"^[^#\n].*", (ROOT / "tests/outside/withdrawn.txt").read_text(), re.MULTILINE))
FOR_EVER = "[store]\nkeep_rooms_days = 36500\nkeep_events_days = 36500\n[replays]\nkeep_days = 36500\n"


def read(path):
    return json.loads(path.read_text())


def postgres(program, *arguments):
    subprocess.run([Path(os.environ["POSTGRES_BIN"], program), *arguments], check=True, stdout=subprocess.DEVNULL)


def test_there_is_a_release():
    assert RELEASES


def test_a_name_is_recorded_only_if_a_users_page_or_an_example_that_it_links_to_shows_it(tmp_path):
    files = {
        "README.md": "Set `limits.rooms` or `serve --io`, no quota. See `{a,b}_sent_total` and [this](examples/x).",
        "docs/architecture.md": "`Hidden`",
        "sdk/csharp/README.md": "```csharp\ncity.Poll(Reason.Full);\n```",
        "examples/x/main.rs": "let Event::Placed { load } = Login::new().scene; // Hidden",
        "examples/x/tests/it.rs": "Hidden",
        "examples/unlinked/main.rs": "Hidden",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    names = {
        "key [limits]rooms": True,
        "key [limits]quota": False,
        "flag serve --io": True,
        "flag serve --ion": False,
        "metric tickshard_b_sent counter": True,
        "metric tickshard_c_sent counter": False,
        "rust c/enum.Event variant.Placed.field.load": True,
        "rust c/enum.Event variant.Placed.field.map": False,
        "rust c/struct.Login method.new": True,
        "rust c/struct.Login method.scene": True,
        "rust c/struct.Other method.new": False,
        "rust c/struct.Hidden": False,
        "csharp Connection.Poll": True,
        "csharp Reason.Full": True,
        "csharp Skip.Full": False,
        "typescript Login": False,
    }
    docs = Docs(tmp_path)
    assert {name: docs.shows(name) for name in names} == names


@released
def test_every_name_that_its_docs_showed_is_there(release, serve):
    assert set((release / "names.txt").read_text().splitlines()) - surface.names(serve()) - WITHDRAWN == set()


@released
def test_the_api_has_all_that_it_had_and_demands_nothing_more(release, serve):
    old, new = read(release / "openapi.json"), serve().call("GET", "/openapi.json")
    had = set(surface.api(old))
    assert had - set(surface.api(new)) - WITHDRAWN == set()
    # A new route or schema may demand what it likes.
    known = {tuple(fact.split("/")[:4]) for fact in had if fact.startswith("/components")}
    routes = tuple(f"/paths/{path}/{method}/" for path, methods in old["paths"].items() for method in methods)
    more = surface.demands(new) - surface.demands(old)
    assert [fact for fact in more if fact.startswith(routes) or tuple(fact.split("/")[:4]) in known] == []


@released
def test_the_c_header_keeps_every_function_constant_and_layout(release, tmp_path):
    old, new = (
        surface.abi(header, tmp_path) for header in (release / "tickshard.h", ROOT / "sdk/c/include/tickshard.h")
    )
    assert len(old) > 400
    assert old - new - WITHDRAWN == set()


@released
def test_the_schemas_and_the_vectors_have_only_grown(release):
    buf = ROOT / "sdk/typescript/node_modules/.bin/buf"
    subprocess.run([buf, "breaking", ROOT / "proto", "--against", release / "proto"], check=True)
    assert read(release / "proto/vectors.json").items() <= read(ROOT / "proto/vectors.json").items()


@released
def test_each_replay_verifies_and_tells_the_same(release):
    told = read(release / "replays.json")
    assert len(told) == 2
    for name, old in told.items():
        now = surface.tickshard("replay", release / "data/replays" / name, "--frames", "--json")
        assert now.returncode == 0, now.stderr
        assert set(surface.leaves(old)) - set(surface.leaves(json.loads(now.stdout))) == set()


def check_whole(server, stored):
    for path, old in stored["answers"].items():
        assert set(surface.leaves(old)) - set(surface.leaves(server.call("GET", path))) == set()
    wait_for(lambda: server.call("GET", f"/v1/rooms/{stored['open']}")["reason"] == "crashed")
    assert server.create_room(key="cancelled")["state"] == "aborted"
    assert b"barred" in server.log_in(5)
    server.log_in(6)
    player = server.call("GET", "/v1/players/1/6")
    assert (player["scene"], player["position"]) == (2, [12.5, 0, -7])
    for room, size in stored["replays"].items():
        assert len(server.bytes("GET", f"/v1/rooms/{room}/replay")) == size


@released
def test_a_data_folder_opens_whole(release, serve, tmp_path):
    shutil.copytree(release / "data", tmp_path / "tickshard-data")
    check_whole(serve(FOR_EVER), read(release / "data.json"))


@released
def test_a_clusters_database_opens_whole(release, serve, database):
    postgres("psql", database, "--set=ON_ERROR_STOP=1", "--file", release / "cluster.sql")
    check_whole(serve(FOR_EVER, TICKSHARD_STORE=database), read(release / "cluster.json"))
