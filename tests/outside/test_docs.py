"""The manual, followed as a reader would. Every block of it is run, compiled, or skipped by a rule here.

The blocks under one heading make a walk: one shell, in a fresh copy of the repository. Each has namespaces of its own,
so all can use the default ports at once, reach no network, and leave no process behind. See stand_ins.py for `cargo`.
It needs curl, jq, ip, unshare and mount, and the TypeScript client's build.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import time
from collections import defaultdict, namedtuple
from pathlib import Path

import pytest
import surface
from conftest import BINARIES, ROOT
from native import LIBRARIES, STRICT
from test_csharp import ENV as DOTNET_ENV

FILES = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True).splitlines()
FILES = [name for name in FILES if (ROOT / name).is_file()]
PAGES = {name: (ROOT / name).read_text() for name in FILES if name.endswith(".md")}

# Pages whose blocks are not run, and why. Their links are checked.
SKIPPED_PAGES = {
    "docs/architecture.md": "has only diagrams",
    "docs/install.md": "installs on the host; test_install.py tests the packages",
    "fuzz/README.md": "needs cargo-fuzz",
    "tuning/README.md": "changes the host; test_tuning.py tests its files",
}
# Commands that are not run, and why. `pytest -rs` lists them.
SKIPPED_COMMANDS = {
    r"^(docker|kubectl) ": "needs a container engine or Kubernetes",
    r"db\.example\.com|--advertise a\.example\.com": "names hosts that do not exist",
    r"^export RECORD=": "records a release",
    r"^cargo (rustc|ndk) ": "builds for another platform",
    r"\bcargo test\b|\bpytest |^npm (ci|test|run check)\b|generate\.py": "is a step of CI itself",
    r"\bnpm (pack|install)\b|\bpip install ": "needs a package registry",
    r"^npm start ": "test_web_demo.py runs it",
    r"\bdotnet run ": "test_csharp.py builds and runs that program",
}
# Pages that are followed from top to bottom in one shell.
WHOLE_PAGES = [f"docs/{name}.md" for name in ["first-game", "network", "rules-guide", "scripts"]]
WHOLE_PAGES += ["examples/dungeon/README.md", "examples/shop/README.md"]
DUNGEON_PAYOUT = re.search(r"```json\n(.*)", PAGES["examples/dungeon/README.md"])[1]
# What a walk's prose asks for first, in the words of SHELL; and what the walk has to print.
WALKS = {
    "README.md#make-a-game-in-a-minute": ("", ["Play at http://127.0.0.1:7402"]),
    "README.md#a-scene": ("serve", ["1 says hello", "2 says hello"]),
    "README.md#a-battle": ("hurry; serve", [r"Agreed(.|\n)*Agreed"]),
    "docs/backend.md#sign-a-ticket": ("", [r"eyJ.*\..*\."]),
    "docs/backend.md#by-polling": ("serve", ['"events":']),
    "docs/backend.md#run-the-example": ("hurry; virtual_environment", ['"coins":10']),
    "docs/cluster.md#try-it-on-one-machine": ("postgres", ["rooms_finished"]),
    "docs/cluster.md#move-a-single-server-into-a-cluster": ("serve; kill $!; wait $!; postgres; unused_database", []),
    "docs/first-game.md": ("", ["4 passed, 0 failed"]),
    "docs/lockstep.md#add-a-referee": ("new_game", ['"race.ts": lockstep']),
    "docs/lockstep.md#play-the-example": ("hurry; serve", ['"agreement":"agreed"', r"Agreed(.|\n)*Agreed"]),
    "docs/maps.md#look-at-a-map": ("", [r"floor: \d+ triangles"]),
    "docs/maps.md#find-paths": ("", [r"23\.41"]),
    "docs/matchmaking.md#try-it": ("serve", ['"state":"matched"']),
    "docs/operations.md#drain-a-server": ("serve", []),
    "docs/restarts.md#upgrade-a-server": ("serve", ["another process has taken over"]),
    "docs/rooms.md#create-a-room": ("serve", ['"token":']),
    "docs/rules-guide.md": ("cd ..; own_server", [r"player \d wins"]),
    "docs/scripts.md": ("new_game", ["1 passed, 0 failed"]),
    "docs/security.md#shut-a-player-out": ("serve", []),
    "docs/seats.md#add-replace-and-remove-players": ("serve", ['"seat":1,"zone":1,"player":"44","side":1']),
    "docs/world.md#move-a-player": ("serve; log_in_42", ['"instance":']),
    "docs/world.md#move-a-team": ("serve; log_in_42", ['"instance":']),
    "examples/dungeon/README.md": ("short_run", ["my bag has bow", re.escape(DUNGEON_PAYOUT), "the replay is whole"]),
    "examples/shop/README.md": ("virtual_environment", ["only 0 gold", re.escape('{"gold":0,"items":["sword"]}')]),
    "sdk/c/README.md#the-c-sdk": ("serve", ["player 42 is in scene 1"]),
    "sdk/csharp/README.md#installing": ("serve", []),
    "sdk/typescript/README.md#a-scene": ("serve", ["in scene 1 at", "Arena gate is at"]),
    "sdk/typescript/README.md#matchmaking": ("serve", [r"has a seat in room(.|\n)*has a seat in room"]),
    "sdk/typescript/README.md#a-lockstep-room": ("serve", ["agreed", r"finished \d"]),
    "sdk/typescript/README.md#an-arena": ("serve", [r"with \d+ in view"]),
    "sdk/typescript/README.md#named-fields": ("serve", []),
    "src/tools/starter/game/README.md#lantern-town": ("new_game", ["3 passed, 0 failed"]),
}
# What a reader sees happen before typing a command.
AWAITED = {
    r"^curl -s \$room$": "curl -s $room | jq -e .result",
    r"localhost:7402/matches": "curl -s localhost:7401/readyz && curl -s localhost:7402/coins/0",
    r"localhost:7402/coins": "curl -s localhost:7402/coins/7 | jq -e '.coins > 0'",
    r"localhost:7402/tickets/ada": "curl -s localhost:7401/readyz && curl -s localhost:7402/purses/ada",
    r"\$ticket sword$": "curl -s localhost:7402/purses/ada | jq -e '.gold == 10'",
    r"--connect 127": "curl -s --fail-early 'localhost:74[1-3]1/readyz'",
    r"replays/.*\.replay$": "$checker replay tickshard-data/replays/*.replay",
    r'"type": "dungeon"': "curl -s localhost:7401/readyz",
    r"^kill \$!$": "grep 'my bag has axe, ruby' ../log",
    r"^curl -s \$room \| jq": "curl -s $room | jq -e .result",
}
SHELL = r"""
set -eo pipefail
ip link set lo up
checker=tickshard
eventually() { until eval "$1" > /dev/null 2>&1; do sleep 0.2; done; }
curl() { command curl --fail-with-body "$@"; }
serve() { tickshard serve & eventually 'curl localhost:7401/readyz'; }
# The test vector logs player 42 in. It then stays in the city for a minute, loading.
log_in_42() {
    exec 3<> /dev/tcp/127.0.0.1/7400
    printf "$(jq -r .stream_opening proto/vectors.json | sed 's/../\\x&/g')" >&3
    eventually 'curl localhost:7401/v1/players/1/42'
}
# The example game's 30 s take 7.
hurry() { printf '[rooms.lockstep]\nframe_hz = 128\n' > ../fast.toml; export TICKSHARD_CONFIG=../fast.toml; }
# The dungeon's 60 s take 30. `sed` makes a new file, so the other walks' copies stay as they are.
short_run() { sed -i 's/^time_limit_s = 60$/time_limit_s = 30/' examples/dungeon/tickshard.toml; }
# The guide's server is built from the same sources as the example `coins`.
own_server() {
    mkdir binaries; ln -s "$BINARIES"/{tickshard,runner} binaries; ln -s "$BINARIES/coins" binaries/coins-server
    export BINARIES=$PWD/binaries
    checker=target/debug/coins-server
}
# The tests' own has the example's requirements.
virtual_environment() { mkdir -p target; ln -s "$PYTHON_PREFIX" target/python; }
postgres() {
    mount -t tmpfs none /var/run/postgresql
    # It refuses to run as root.
    local user='unshare --map-user=1 --map-group=1'
    $user initdb -D ../postgres -U root -A trust -E UTF8 --no-sync --no-locale
    $user pg_ctl -D ../postgres start -o '-F -k /var/run/postgresql -c dynamic_shared_memory_type=mmap'
}
new_game() { tickshard new game; cd game; }
unused_database() { export TICKSHARD_STORE=postgres://root@localhost/postgres; }

# Each of these takes a block of its language.
toml() { cat > game.toml; $checker check --config game.toml; }
haproxy() { cat > haproxy.cfg; cat chain.pem key.pem > play.example.com.pem; command haproxy -c -f haproxy.cfg; }
script() { cat > "$1"; "$CHECKOUT"/sdk/typescript/node_modules/.bin/tsc --project .; }
ts() {
    local rooms=localhost:7401/v1/rooms id token='""'
    id=$(curl -s $rooms | jq -r '.rooms[].id')
    [ -z "$id" ] || token=$(curl -s "$rooms/$id" | jq '.seats[0].token')
    cd sdk/typescript
    ln -s "$CHECKOUT"/sdk/typescript/{dist,node_modules} .
    { echo "const token = $token;"; cat; } > block.ts
    node_modules/.bin/tsc --ignoreConfig --strict --module nodenext --types '' --skipLibCheck block.ts
    node --experimental-websocket block.js &
}
"""
WALKED = ["sh", "toml", "haproxy", "ts"]
# What surrounds the Rust, C and C# that is not an excerpt of a file.
RUST = """#![allow(unused)]
use tickshard_client::{PlayerId, lockstep::{Actor, Frame, FrameEvent}, net::*};
use tickshard_client::scene::{Audience, Destination, Event, Login, Motion};
struct Game;
impl Game { fn run(&mut self, frame: &Frame) {} }
const VERSION: &str = "1.0";
const STEER: u32 = 1;
const STRIKE: u32 = 2;
fn block(
    (token, ticket, login, friend): (String, String, Login, PlayerId),
    (mut city, event): (SceneConnection, Event),
    (mut room, mut game, actor, frame): (ROOM, Game, Actor, Frame),
) -> Result<(), Box<dyn std::error::Error>> { BLOCK Ok(()) }
"""
C = """#include "tickshard.h"
int fail(const char *why);
int block(const char *ticket) { (void)ticket; BLOCK return 0; }
"""
CSHARP = """using System; using System.Collections.Generic; using System.Runtime.InteropServices; using Tickshard;
interface Figure { void Walk(Position to); }
interface Game { void Apply(Actor actor, uint kind, ReadOnlySpan<byte> data); ulong Checksum(); }
static class Blocks {
    static async System.Threading.Tasks.Task Run(string ticket, string path, Dictionary<Who, Figure> figures,
        Position position, float facing, LockstepConnection room, byte[] loadout, Game game) { BLOCK }
}
"""

Block = namedtuple("Block", "page anchor language text")
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def anchors(text):
    return [anchor(it) for it in re.findall(r"^#+ (.*)", FENCED.sub("", text), re.MULTILINE)]


BLOCKS = [
    Block(page, anchors(text[: found.start()])[-1], found[1], textwrap.dedent(found[2]))
    for page, text in PAGES.items()
    for found in FENCED.finditer(text)
    if page not in SKIPPED_PAGES
]


def blocks(language):
    found = [it for it in BLOCKS if it.language == language]
    return pytest.mark.parametrize("block", found, ids=[f"{it.page}#{it.anchor}" for it in found])


def commands(text):
    """Each without its comment. One goes on after a backslash, or within quotes."""
    lines = re.findall(r"""(?:\\\n|'[^']*'|"[^"]*"|\s+# .*|.)+""", text)
    return [command for line in lines if (command := re.sub(r"\s+# .*", "", line).strip())]


def why_skipped(command):
    return next((why for pattern, why in SKIPPED_COMMANDS.items() if re.search(pattern, command)), None)


def steps(block):
    if block.language != "sh":
        # A script's first line names its file.
        script = re.match(r"// (\S+\.ts)\n", block.text)
        yield f"{f'script {script[1]}' if script else block.language} <<'BLOCK'\n{block.text}BLOCK"
        return
    for command in commands(block.text):
        if not why_skipped(command):
            yield from (f"eventually {shlex.quote(it)}" for key, it in AWAITED.items() if re.search(key, command))
            # A server gets a terminal of its own. `set -e` alone would miss a failure before an `&&`.
            if command.endswith((" serve", "tickshard dev")):
                yield f"{command} & eventually 'curl localhost:7401/readyz'"
            else:
                yield f"{{ {command}\n}} || exit"


STEPS = defaultdict(list)
for block in BLOCKS:
    for step in steps(block) if block.language in WALKED else []:
        STEPS[block.page if block.page in WHOLE_PAGES else f"{block.page}#{block.anchor}"].append(step)


def start(walk, folder, clone, env):
    subprocess.run(["cp", "--archive", "--link", clone, folder / "tickshard"], check=True)
    before, printed = WALKS.get(walk, ("", []))
    checks = [f"grep -Pzq {shlex.quote(it)} {folder}/log" for it in printed]
    script = [SHELL, before]
    for step in [*STEPS[walk], *(f"eventually {shlex.quote(it)}" for it in checks)]:
        script += [f"echo {shlex.quote(step)} > {folder}/step", step]
    (folder / "walk.sh").write_text("\n".join(script))
    isolated = ["unshare", "--map-root-user", "--net", "--mount", "--ipc", "--pid", "--kill-child"]
    with (folder / "log").open("w") as log:
        files = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        return subprocess.Popen([*isolated, "bash", "../walk.sh"], cwd=folder / "tickshard", env=env, **files), folder


@pytest.fixture(scope="module", autouse=True)
def walks(request, tmp_path_factory):
    """Starts all that are selected, since they mostly wait. The other tests run meanwhile."""
    programs, clone = tmp_path_factory.mktemp("bin"), tmp_path_factory.mktemp("clone")
    for name in FILES:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("TICKSHARD", "PG"))}
    env |= {"BINARIES": BINARIES.resolve(), "REAL_CARGO": shutil.which("cargo"), "CHECKOUT": ROOT, "USER": "root"}
    env |= {"PYTHON_PREFIX": sys.prefix, "no_proxy": "*"}
    env["PATH"] = os.pathsep.join(filter(None, [str(programs), env.get("POSTGRES_BIN"), env["PATH"], "/usr/sbin"]))
    subprocess.run([sys.executable, Path(__file__).with_name("stand_ins.py"), "install", programs], env=env, check=True)
    selected = [it.callspec.params["walk"] for it in request.session.items if it.originalname == "test_the_walk"]
    started = {walk: start(walk, tmp_path_factory.mktemp("walk"), clone, env) for walk in selected}
    yield started, time.monotonic() + 240
    for process, _ in started.values():
        process.kill()
        process.wait()


def test_every_block_and_rule_has_its_use():
    known = [*WALKED, "rust", "c", "csharp", "python", "json", "text", "mermaid"]
    assert [it for it in BLOCKS if it.language not in known] == []
    assert WALKS.keys() <= STEPS.keys()
    written = [command for it in BLOCKS if it.language == "sh" for command in commands(it.text)]
    assert [it for it in [*SKIPPED_COMMANDS, *AWAITED] if not any(re.search(it, each) for each in written)] == []


@blocks("sh")
def test_the_shell_block_parses(block):
    subprocess.run(["bash", "-n", "-c", block.text], check=True)
    if skipped := [f"`{it.splitlines()[0]}` {why}" for it in commands(block.text) if (why := why_skipped(it))]:
        pytest.skip(f"{block.page}: {'; '.join(skipped)}")


@blocks("json")
def test_the_json_parses(block):
    json.loads(block.text)


def is_excerpt(block, pattern):
    """Whether a file whose name matches has the block's lines, however they are indented."""

    def flat(text):
        return "".join(f"\n{line.strip()}" for line in text.splitlines())

    return any(flat(block.text) in flat((ROOT / name).read_text()) for name in FILES if re.fullmatch(pattern, name))


@blocks("python")
def test_the_python_is_an_excerpt(block):
    assert is_excerpt(block, r"examples/.*\.py")


@blocks("rust")
def test_the_rust_is_an_excerpt_or_compiles(block, tmp_path):
    if is_excerpt(block, r"(examples|.*/demo)/.*\.rs"):
        return
    # A block of rules is a whole library. A block for the client is a part of a function.
    if block.text.startswith("use tickshard_rules"):
        crate, source = "tickshard_rules", block.text
    else:
        room = "ArenaConnection" if block.page == "docs/fields.md" else "LockstepConnection"
        crate, source = "tickshard_client", RUST.replace("ROOM", room).replace("BLOCK", block.text)
    library = max(LIBRARIES.glob(f"lib{crate}-*.rlib"), key=os.path.getmtime)
    flags = ["--edition=2024", "--crate-type=lib", "--emit=metadata", f"--extern={crate}={library}"]
    subprocess.run(["rustc", *flags, "-L", LIBRARIES, "--out-dir", tmp_path, "-"], input=source, text=True, check=True)


@blocks("c")
def test_the_c_compiles(block):
    command = ["cc", "-std=c11", *STRICT, "-fsyntax-only", "-xc", "-"]
    subprocess.run(command, input=C.replace("BLOCK", block.text), text=True, check=True)


def test_the_csharp_compiles(tmp_path):
    """With the compiler alone, which takes a fraction of a build's time."""
    dotnet = Path(shutil.which(Path(os.environ.get("DOTNET_ROOT", ""), "dotnet"))).resolve()
    found = "".join(f"{{ {it.text} }}" for it in BLOCKS if it.language == "csharp")
    (tmp_path / "Blocks.cs").write_text(CSHARP.replace("BLOCK", found))
    compiler = max(dotnet.parent.glob("sdk/*/Roslyn/bincore/csc.dll"))
    framework = max(dotnet.parent.glob("packs/Microsoft.NETCore.App.Ref/*/ref/net*"))
    flags = ["-nologo", "-target:library", "-unsafe", *(f"-r:{it}" for it in framework.glob("*.dll"))]
    sources = ["Blocks.cs", *ROOT.glob("sdk/csharp/Runtime/**/*.cs")]
    subprocess.run([dotnet, compiler, *flags, *sources], cwd=tmp_path, env=DOTNET_ENV, check=True)


def test_links_lead_to_files_and_headings():
    broken = []
    for page, text in PAGES.items():
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", text)):
            path, _, fragment = link.partition("#")
            target = os.path.normpath(Path(page).parent / path) if path else page
            exists = any(f"{name}/".startswith(f"{target}/") for name in FILES)
            if not exists or fragment and fragment not in anchors(PAGES.get(target, "")):
                broken.append(f"{page}: {link}")
    assert broken == []
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in PAGES["README.md"]] == []


def rows(page, *headings):
    """The names in the first column of the tables of keys or columns under these headings."""
    sections = re.findall(r"^#+ (.*)\n((?:(?!#).*\n)*)", PAGES[page], re.MULTILINE)
    text = "".join(body for heading, body in sections if anchor(heading) in headings)
    tables = "".join(re.findall(r"^\| (?:Key|Column) \|.*\n((?:\|.*\n)+)", text, re.MULTILINE))
    return {name for row in tables.splitlines() for name in re.findall(r"`(.+?)`", row.split("|")[1])}


def test_the_keys_are_those_of_the_server():
    page, keys = "docs/configuration.md", defaultdict(set)
    for fact in surface.config_keys():
        table, key = re.fullmatch(r"key (?:\[(.*)\])?(\w+)", fact).groups()
        keys[table].add(key)
    assert rows(page, "limits") == keys.pop("limits")
    assert rows(page, "roomsname", "arenas") == keys.pop("rooms.any")
    assert rows(page, "maps") == keys.pop("maps.any")
    assert rows(page, "queuesname") == keys.pop("queues.any")
    plain = keys.pop(None) - keys.keys() - {"limits", "rooms", "maps", "queues"}
    dotted = {f"{table}.{key}" for table in keys for key in keys[table]}
    assert (
        rows(page, "the-server", "tables-scenes-and-portals", "store-and-webhook", "replays", "scripts", "teams")
        == plain | dotted
    )


@pytest.mark.parametrize(("table", "heading"), [("scenes", "scene-columns"), ("portals", "portal-columns")])
def test_the_columns_are_those_of_the_server(table, heading):
    assert rows("docs/world.md", heading) == surface.columns(table)


def test_the_flags_and_variables_are_those_of_the_server():
    page, flags = PAGES["docs/configuration.md"], defaultdict(set)
    for words in (fact.split() for fact in surface.flags()):
        flags[words[1] if len(words) > 2 else None].add(words[-1])
    shared = flags.pop(None)
    commands = dict(re.findall(r"^\| `(\w+)` \|(.*)", page.partition("## Commands")[2], re.MULTILINE))
    assert commands.keys() == flags.keys()
    commands["serve"] += page.partition("## The server")[2].partition("\n## ")[0]
    commands["load"] = PAGES["docs/load.md"].partition("## Flags")[2].partition("\n## ")[0]
    for command, text in commands.items():
        taken = {it for it in flags[command] - shared if it.startswith("--")}
        assert set(re.findall(r"`(--[a-z-]+)", text)) - shared == taken, command
    # The secrets have no flags, and so stand only in the help's prose.
    usage = "".join(surface.tickshard(command, "--help").stdout for command in commands)
    assert set(re.findall(r"TICKSHARD_[A-Z_]+", page)) == set(re.findall(r"TICKSHARD_[A-Z_]+", usage))


@pytest.mark.parametrize("walk", STEPS)
def test_the_walk(walks, walk):
    if "postgres" in WALKS.get(walk, [""])[0] and not os.environ.get("POSTGRES_BIN"):
        pytest.skip("POSTGRES_BIN does not name PostgreSQL's programs")
    started, deadline = walks
    process, folder = started[walk]
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
    step = (folder / "step").read_text() if (folder / "step").exists() else "the start"
    assert process.returncode == 0, f"at {step}\n{(folder / 'log').read_text()[-4000:]}"
