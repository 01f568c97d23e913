"""The server as other people's tools see it. It is the debug build that `cargo test` leaves."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import jwt
import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
BINARIES = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
ADMIN_TOKEN = "an-admin-token-for-tests"
TICKET_SECRET = "a ticket secret of thirty-two bytes"
WEBHOOK_SECRET = "whsec_" + "c2VjcmV0" * 4
SECRETS = {"TICKSHARD_ADMIN_TOKEN": ADMIN_TOKEN, "TICKSHARD_TICKET_SECRET": TICKET_SECRET}


def wait_for(attempt):
    deadline = time.monotonic() + 90
    while not (value := attempt()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def delimited(data):
    length, prefix = len(data), b""
    while length > 127:
        length, prefix = length >> 7, prefix + bytes([length & 127 | 128])
    return prefix + bytes([length]) + data


def opening(player, name="", ticket=None):
    """A stream's first bytes, with its login."""
    claims = {"sub": str(player), "zone": 1, "name": name, "exp": int(time.time()) + 60}
    message = (ticket or jwt.encode(claims, TICKET_SECRET)).encode()
    # The first field of a login, in the first of a message, in the first of a batch.
    for _ in range(3):
        message = b"\x0a" + delimited(message)
    return b"TKS\x01" + delimited(message)


class Server:
    def __init__(self, run, folder, config, env, program="tickshard", place=("127.0.0.1:0", "127.0.0.1:0")):
        (folder / "config.toml").write_text(config)
        ready, self.log = folder / "ready", folder / "log"
        ready.unlink(missing_ok=True)
        flags = [f"--listen={place[0]}", f"--admin={place[1]}", "--config=config.toml", "--ready-file=ready"]
        with self.log.open("a") as log:
            self.process = run([BINARIES / program, "serve", *flags], env=SECRETS | env, stderr=log)
        wait_for(lambda: ready.exists() or self.process.poll() is not None)
        assert ready.exists(), self.log.read_text()
        self.listen, self.admin = (json.loads(ready.read_text())[key] for key in ("listen", "admin"))
        self.url, self.run, self.streams = f"http://{self.admin}", run, []

    def bytes(self, method, path, body=None):
        data, headers = body and json.dumps(body).encode(), {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        with urllib.request.urlopen(urllib.request.Request(self.url + path, data, headers, method=method)) as answer:
            return answer.read()

    def text(self, method, path, body=None):
        return self.bytes(method, path, body).decode()

    def call(self, method, path, body=None):
        return json.loads(self.text(method, path, body) or "null")

    def metric(self, series):
        return sum(
            float(line.split()[-1]) for line in self.text("GET", "/metrics").splitlines() if line.startswith(series)
        )

    def create_room(self, **fields):
        return self.call("POST", "/v1/rooms", {"type": "lockstep", "seats": [{"player": "1"}]} | fields)

    def end_a_room(self):
        return self.call("DELETE", f"/v1/rooms/{self.create_room()['id']}")

    def log_in(self, player, name="", ticket=None):
        """Leaves it in the city, loading for a minute, and returns the first that it is sent."""
        host, port = self.listen.split(":")
        self.streams.append(socket.create_connection((host, int(port))))
        self.streams[-1].sendall(opening(player, name, ticket))
        answer = self.streams[-1].recv(4096)
        assert answer
        return answer

    def load(self, arguments):
        command = [BINARIES / "tickshard", "load", *arguments.split(), "--connect", self.listen, "--admin", self.admin]
        return self.run(command, env=SECRETS, stdout=subprocess.DEVNULL)


def remove_write_ahead_logs(folder):
    """A server that is killed leaves these in memory for as long as its data folder exists."""
    for log in Path("/dev/shm").glob("tickshard-wal*"):
        with contextlib.suppress(OSError), log.open("rb") as file:
            if os.fsencode(f"{folder}/") in file.read(4096):
                log.unlink()


@pytest.fixture(scope="session", autouse=True)
def no_logs_are_left(tmp_path_factory):
    yield
    remove_write_ahead_logs(tmp_path_factory.getbasetemp())


@pytest.fixture
def run(tmp_path):
    """Starts a process that ends with the test."""
    processes = []

    def start(command, **options):
        processes.append(subprocess.Popen(command, **{"cwd": tmp_path} | options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
    remove_write_ahead_logs(tmp_path)


@pytest.fixture
def serve(run, tmp_path):
    """Starts a server. Those of one test have the same data folder."""
    return lambda config="", program="tickshard", **env: Server(run, tmp_path, config, env, program)


@pytest.fixture
def database():
    """The URL of a PostgreSQL of the test's own."""
    if not (programs := os.environ.get("POSTGRES_BIN")):
        pytest.skip("POSTGRES_BIN does not name PostgreSQL's programs")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def call(program, *arguments):
            subprocess.run([Path(programs, program), "-D", "data", *arguments], user=user, cwd=folder, check=True)

        os.chmod(folder, 0o777)
        call("initdb", "-U", "game", "-A", "trust", "--no-sync", "--no-locale")
        call("pg_ctl", "start", "-o", f"-p {port} -h 127.0.0.1 -k ''")
        yield f"postgres://game@localhost:{port}/postgres"
        call("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def stage(run, tmp_path):
    from native import Stage

    with contextlib.closing(Stage(run, tmp_path)) as stage:
        yield stage


@pytest.fixture
def browser():
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=flags)
