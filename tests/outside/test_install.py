"""The Debian package and the npm tarball, used from outside the checkout."""

import json
import os
import pwd
import re
import shlex
import shutil
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

import jwt
import pytest
from conftest import BINARIES, ROOT, TICKET_SECRET, free_port, wait_for

SDK = ROOT / "sdk/typescript"
NOBODY = pwd.getpwnam("nobody")
NOT_ROOT = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}

GAME = """
import { SceneClient } from '@tickshard/client';
import { WebSocket } from 'ws';

const [url = '', ticket = ''] = process.argv.slice(2);
const scene = SceneClient.connect(url, { login: { ticket }, WebSocket });
scene.on('placed', (place) => console.log('scene', place.scene));
scene.on('arrived', () => scene.logOut());
scene.on('closed', ({ reason }) => console.log(reason));
// @ts-expect-error: with no types, this would pass.
scene.on('no such event', () => {});
"""


def output(*command, **options):
    done = subprocess.run(command, check=False, capture_output=True, text=True, timeout=90, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assignments(path):
    return dict(re.findall(r"^(\w+)=(.*)", path.read_text(), re.MULTILINE))


def run_script(root, name, *arguments):
    """As dpkg runs it for a root other than this host's."""
    output(root / "DEBIAN" / name, *arguments, env=os.environ | {"DPKG_ROOT": str(root)})


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    env = {"CARGO_TARGET_DIR": str(tmp_path_factory.mktemp("target")), "DPKG_DEB_COMPRESSOR_TYPE": "none"}
    return output(ROOT / "deploy/debian/build", BINARIES / "tickshard", env=os.environ | env).strip()


@pytest.fixture
def root(package):
    """The package, unpacked and configured. Another user could not enter pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        output("dpkg-deb", "--raw-extract", package, folder)
        os.chmod(folder, 0o755)
        run_script(Path(folder), "postinst", "configure")
        yield Path(folder)


def test_the_packaged_server_runs_as_its_unit_says_without_root(root, run):
    unit = assignments(root / "usr/lib/systemd/system/tickshard.service")
    assert re.search(f"^{unit['User']}:", (root / "etc/passwd").read_text(), re.MULTILINE)
    data = root / "var/lib" / unit["StateDirectory"]
    data.mkdir(parents=True)
    if NOT_ROOT:
        os.chown(data, NOBODY.pw_uid, NOBODY.pw_gid)
    words = [f"{root}{word}" if word.startswith("/") else word for word in shlex.split(unit["ExecStart"])]
    command = [word.replace("${STATE_DIRECTORY}", str(data)) for word in words]
    secrets, ready = assignments(Path(f"{root}{unit['EnvironmentFile']}")), data / "ready"
    ports = {"TICKSHARD_LISTEN": "127.0.0.1:0", "TICKSHARD_ADMIN": "127.0.0.1:0", "TICKSHARD_READY_FILE": str(ready)}

    server = run(command, env=secrets | ports, **NOT_ROOT)
    wait_for(lambda: ready.exists() or server.poll() is not None)
    addresses = json.loads(ready.read_text())
    load = [command[0], "load", "scene", "--connect", addresses["listen"], "--admin", addresses["admin"]]
    output(*load, "--players=10", "--seconds=1", env=secrets)
    server.terminate()
    assert server.wait(90) == 0
    assert (data / "tickshard.db").stat().st_uid != 0


def test_the_unit_keeps_trying_while_its_database_is_away(root):
    path = root / "usr/lib/systemd/system/tickshard.service"
    unit, service = (part.splitlines() for part in path.read_text().split("\n[Service]\n"))
    # Under [Service], systemd would ignore these two.
    assert {"StartLimitIntervalSec=0", "After=postgresql.service"} <= set(unit)
    assert "Restart=on-failure" in service

    command = [BINARIES / "tickshard", "serve", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0", f"--data={root}/data"]
    away = {"TICKSHARD_STORE": f"postgres://game@127.0.0.1:{free_port()}/game"}
    failed = subprocess.run(command, env=away, check=False, capture_output=True, timeout=90).returncode
    assert failed != 0 and not any(
        line.startswith(("RestartPreventExitStatus", "SuccessExitStatus")) for line in service
    )


def test_secrets_are_private_and_outlast_an_upgrade_and_data_outlasts_a_purge(root):
    env, store = root / "etc/tickshard/env", root / "var/lib/tickshard/tickshard.db"
    secrets = assignments(env)
    assert env.stat().st_mode & 0o777 == 0o600
    assert len(set(secrets.values())) == 3 and all(len(secret) == 64 for secret in secrets.values())
    assert "/etc/tickshard/config.toml" in (root / "DEBIAN/conffiles").read_text().split()
    store.parent.mkdir(parents=True)
    store.write_text("results")

    for step in ("prerm upgrade 9", "postrm upgrade 9", "postinst configure 0.1.0", "prerm remove", "postrm remove"):
        run_script(root, *step.split())
        assert assignments(env) == secrets
    run_script(root, "postrm", "purge")
    assert not env.exists() and store.read_text() == "results"


def test_the_packed_client_type_checks_and_logs_in(serve, tmp_path):
    # Packing rebuilds dist/, so it is done in a copy that has nothing built.
    source, game = tmp_path / "source/sdk/typescript", tmp_path / "game"
    shutil.copytree(SDK, source, ignore=shutil.ignore_patterns("node_modules", "dist", "generated", "LICENSE-*"))
    (source / "node_modules").symlink_to(SDK / "node_modules")
    shutil.copytree(ROOT / "proto", tmp_path / "source/proto")
    for licence in ROOT.glob("LICENSE-*"):
        shutil.copy(licence, tmp_path / "source")
    output("npm", "pack", cwd=source)
    (tarball,) = source.glob("*.tgz")
    with tarfile.open(tarball) as packed:
        names = {name.removeprefix("package/") for name in packed.getnames()}
    rest = {name for name in names if not re.fullmatch(r"dist/[\w/-]+\.(js|d\.ts)", name)}
    assert rest == {"package.json", "README.md", "LICENSE-MIT", "LICENSE-APACHE"}

    # The checkout stands in for the registry, for the dependencies that the tarball declares and no others.
    def local(names):
        return {name: f"file:{SDK}/node_modules/{name}" for name in names}

    manifest = json.loads((SDK / "package.json").read_text())
    assert output(BINARIES / "tickshard", "--version").split()[-1] == manifest["version"]
    needs = {"dependencies": local(["ws", "@types/ws", "@types/node"]), "overrides": local(manifest["dependencies"])}
    game.mkdir()
    (game / "package.json").write_text(json.dumps({"type": "module"} | needs))
    (game / "game.ts").write_text(GAME)
    output("npm", "install", "--offline", "--ignore-scripts", "--no-audit", tarball, cwd=game)
    output(SDK / "node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--types", "node", "game.ts", cwd=game)
    ticket = jwt.encode({"sub": "42", "zone": 1, "exp": int(time.time()) + 600}, TICKET_SECRET)
    assert output("node", "game.js", f"ws://{serve().listen}", ticket, cwd=game) == "scene 1\nlogged_out\n"
