"""What the tests of the C and C# SDKs share: the library that `cargo test` leaves, and a backend and a network."""

import base64
import contextlib
import json
import re
import socket
import subprocess
import threading
import time

import conftest
import jwt
import trustme
from conftest import ROOT, TICKET_SECRET, delimited, wait_for

SDK = ROOT / "sdk/c"
LIBRARIES = conftest.BINARIES.resolve() / "deps"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror", f"-I{SDK}/include"]
VALGRIND = ["valgrind", "--quiet", "--error-exitcode=99", "--leak-check=full", "--read-inline-info=no"]
SCENARIOS = [
    "sight",
    "poses",
    "walls",
    "transfers",
    "resume",
    "redirect",
    "queues",
    "teams",
    "listing",
    "lockstep",
    "hosts",
    "party",
    "arena",
    "fields",
    "guests",
    "transports",
    "garbage",
    "misuse",
]
CONFIG = """shards = 1
[rooms.arena]
[rooms.quick]
frame_hz = 120
away_after_ms = 30000
spectator_delay_s = 0
input_kinds = [1]
"""
LOBBY_CONFIG = """shards = 1
[teams]
by_players = true
[rooms.lockstep]
[rooms.brawl]
max_seats = 4
start_with_first = true
equal = ["mode"]
drop_in = true
listed = true
private = true
[queues.duel]
room = "lockstep"
sides = 2
side_size = 1
equal = ["region"]
accept_s = 30
[queues.pairs]
room = "lockstep"
sides = 2
side_size = 2
"""
DUNGEON_CONFIG = """shards = 1
[rooms.dungeon]
spectator_delay_s = 0
"""


def field(number, data):
    return bytes([number << 3 | 2] if number < 16 else [number << 3 & 127 | 130, number >> 4]) + delimited(data)


def batch(number, body):
    return delimited(field(1, field(number, body)))


def packet(log):
    """The first of a link on a stream, with a status that is empty."""
    return batch(17, b"\x40\x00\x00\x00" + delimited(log))


PLACED = batch(6, b"\x08\x01\x40\x01")
GARBLED_SCENES = [
    b"\xff" * 64,  # No length.
    delimited(b"\xff" * 64),  # No batch.
    PLACED + batch(3, b"\x08\x07"),  # Someone leaves who is not in view.
    PLACED + batch(1, b"\xff\xff"),  # Moves that are cut short.
    PLACED + batch(9, b"\x12\x01\xff"),  # A text that is not UTF-8.
    PLACED + batch(8, b"\x08" + b"\xff" * 9 + b"\x01") + delimited(b"\xff"),  # A ping from the end of time first.
]
BIG_ID = b"\x09" + (2**53 + 1).to_bytes(8, "little")
CANNED_LOBBY = (
    batch(22, b"\x08\x01" + field(3, BIG_ID + b"\x28\x01" + field(6, b'{"round":3}')))  # A room that is locked.
    + batch(23, BIG_ID + b"\x10\x01\x20\x07\x28\x08\x30\x09")  # An entry that has waited 7 ms among 8, of a usual 9.
    + batch(24, field(2, "Åsa".encode()))  # An invitation.
)
CHALLENGE = batch(16, bytes(32))
GARBLED_ROOMS = [
    [b"\xff" * 64],
    [CHALLENGE, batch(17, b"\xff")],  # No packet.
    [CHALLENGE, packet(delimited(b"\xff" * 8))],  # No record.
    [CHALLENGE, packet(delimited(field(1, b"")))],  # A roster with no rate.
]


class Stage:
    """The backend and the network, for a test in another language.

    That prints a method's name and its arguments, and reads the answer: a line, with tabs for its own line ends.
    """

    def __init__(self, run, folder):
        self.run, self.folder, self.sockets, self.relayed, self.first_bytes = run, folder, [], [], []
        self.scenes, self.rooms = iter(GARBLED_SCENES), iter(GARBLED_ROOMS)

    def perform(self, command, **options):
        program = self.run(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1, **options)
        watchdog = threading.Timer(120, program.kill)
        watchdog.daemon = True
        watchdog.start()
        for method, *arguments in map(str.split, program.stdout):
            print((getattr(self, method)(*arguments) or "").replace("\n", "\t"), file=program.stdin)
        watchdog.cancel()
        assert program.wait() == 0

    def close(self):
        hang_up(self.sockets + self.relayed)

    def server(self, tls=False):
        config = CONFIG
        if tls:
            self.ca = trustme.CA()
            leaf = self.ca.issue_cert("127.0.0.1")
            leaf.cert_chain_pems[0].write_to_path(self.folder / "chain.pem")
            leaf.private_key_pem.write_to_path(self.folder / "key.pem")
            config += '[tls]\ncertificate = "chain.pem"\nkey = "key.pem"\n'
        self.api = conftest.Server(self.run, self.folder, config, {})
        return self.api.listen

    def lobby(self) -> str:
        """A server with queues, teams that players make, and rooms that they open."""
        self.api = conftest.Server(self.run, self.folder, LOBBY_CONFIG, {})
        return self.api.listen

    def canned_lobby(self) -> str:
        return self.mock([PLACED, CANNED_LOBBY])

    def authority(self):
        return self.ca.cert_pem.bytes().decode()

    def drain(self):
        """Into a second server, which takes this one's place here."""
        old = self.api
        self.api = conftest.Server(self.run, self.folder, CONFIG, {"TICKSHARD_DATA": "second"})
        old.call("POST", "/v1/drain", {"redirect": self.api.listen})
        return self.api.listen

    def ticket(self, player):
        return jwt.encode(
            {"sub": player, "zone": 1, "attrs": {"level": 10}, "exp": int(time.time()) + 600}, TICKET_SECRET
        )

    def tell(self, player, text):
        self.api.call("POST", f"/v1/players/1/{player}/message", {"kind": 1, "text": text})

    def invite(self, player, guild):
        self.api.call("PATCH", f"/v1/players/1/{player}/profile", {"guest_of": [guild]})

    def team(self, *members):
        self.api.call("PUT", "/v1/teams/1", {"members": members})

    def room(self, kind, *players):
        return self.create(type=kind, version="1.0", seats=[{"player": player} for player in players])

    def party(self) -> str:
        """A lockstep room with data, of which one seat has data too."""
        seats = [{"player": "1"}, {"player": "2", "data": ["axe"]}]
        return self.create(type="quick", data={"map": "crypt"}, seats=seats)

    def dungeon(self) -> str:
        """A room on the example dungeon's server. Its second chest is behind a wall, so it goes on."""

        def run_dungeon(command: list[object], **options: object) -> subprocess.Popen[bytes]:
            return self.run([conftest.BINARIES / "dungeon", *command[1:]], **options)

        self.api = conftest.Server(run_dungeon, self.folder, DUNGEON_CONFIG, {})
        seats = [{"player": "1", "data": {"name": "Åda", "gear": ["axe"]}}]
        return self.create(type="dungeon", data={"map": ["S..c#.c"], "loot": ["ruby"]}, seats=seats)

    def create(self, **fields: object) -> str:
        self.created = self.api.create_room(**fields)
        self.path = f"/v1/rooms/{self.created['id']}"
        return self.token(0)

    def token(self, seat):
        return self.created["seats"][int(seat)]["token"]

    def newcomer(self, player: str, name: str, replaces: str | None = None) -> str:
        seat = {"player": player, "data": {"name": name}} | ({"replaces": int(replaces)} if replaces else {})
        return self.api.call("POST", f"{self.path}/seats", seat)["token"]

    def spectator(self, seat: str | None = None) -> str:
        return self.api.call("POST", f"{self.path}/spectators", seat and {"seat": int(seat)})["token"]

    def pause(self, method: str) -> None:
        self.api.call(method, f"{self.path}/pause")

    def desync(self):
        return json.dumps(wait_for(lambda: self.api.call("GET", self.path)["result"])["desyncs"][0])

    def replay(self, percent):
        """A file with so much of the ended room's replay."""
        whole, part = self.folder / f"tickshard-data/replays/{self.created['id']}.replay", self.folder / percent
        verify = [conftest.BINARIES / "tickshard", "replay", whole]
        wait_for(lambda: subprocess.run(verify, check=False, capture_output=True).returncode == 0)
        part.write_bytes(whole.read_bytes()[: whole.stat().st_size * int(percent) // 100])
        return str(part)

    def deaf(self):
        """An address that is ours, and refuses connections."""
        self.sockets.append(socket.socket())
        self.sockets[-1].bind(("127.0.0.1", 0))
        return f"127.0.0.1:{self.sockets[-1].getsockname()[1]}"

    def listen(self, serve):
        address, listener = self.deaf(), self.sockets[-1]
        listener.listen()

        def accept():
            while True:
                self.sockets.append(stream := listener.accept()[0])
                in_background(serve, stream)

        in_background(accept)
        return address

    def relay(self):
        def pump(source, sink):
            while data := source.recv(65536):
                sink.sendall(data)

        def serve(near):
            self.first_bytes.append(near.recv(1, socket.MSG_PEEK))
            far = socket.create_connection(self.api.listen.split(":"))
            self.relayed += [near, far]
            in_background(pump, far, near)
            pump(near, far)

        return self.listen(serve)

    def cut(self):
        relayed, self.relayed = self.relayed, []
        hang_up(relayed)

    def openings(self):
        return " ".join({b"G": "websocket", b"\x16": "tls"}.get(byte, "bare") for byte in self.first_bytes)

    def mock(self, answers):
        def serve(stream):
            for answer in answers:
                stream.recv(4096)
                stream.sendall(answer)

        return self.listen(serve)

    def garbled_scene(self):
        """The next server that talks nonsense, while there is one."""
        answer = next(self.scenes, None)
        return answer and self.mock([answer])

    def garbled_room(self):
        answers = next(self.rooms, None)
        token = answers and field(1, self.mock(answers).encode()) + field(5, bytes(32))
        return token and base64.urlsafe_b64encode(token).decode().rstrip("=")

    def crash_once_it_runs(self, room):
        wait_for(lambda: self.api.call("GET", f"/v1/rooms/{room}")["state"] != "waiting")
        self.api.process.kill()
        self.api.process.wait()
        self.api = conftest.Server(self.run, self.folder, CONFIG, {}, place=(self.api.listen, self.api.admin))

    def battle(self, commands, others=(), crashes=False, **options):
        """Plays a battle program in each seat, or one of the `others`, which take a token and return their line.

        Each line has a hash of all frames, and must be the same and fit the room's result.
        """
        self.server()
        seats = len(commands) + len(others)
        room = self.api.create_room(
            type="quick", seats=[{"player": str(seat), "side": seat % 2} for seat in range(seats)]
        )
        tokens = (seat["token"] for seat in room["seats"])
        players = [
            self.run([*command, next(tokens)], stdout=subprocess.PIPE, text=True, **options) for command in commands
        ]
        crash = threading.Thread(target=self.crash_once_it_runs, args=[room["id"]]) if crashes else None
        if crash:
            crash.start()
        lines = {play(next(tokens)) for play in others} | {
            process.communicate(timeout=90)[0].strip() for process in players
        }
        if crash:
            crash.join()
            assert self.api.log.read_text().count("serving") == 2
        assert [player.returncode for player in players] == [0] * len(players)
        result = wait_for(lambda: self.api.call("GET", f"/v1/rooms/{room['id']}")["result"])
        (line,) = lines
        assert re.fullmatch(f"frames={result['frames']} hash=[0-9a-f]{{16}} inputs={60 * seats} verdict=agreed", line)
        assert result["desyncs"] == []


def in_background(function, *arguments):
    def run():
        with contextlib.suppress(OSError):
            function(*arguments)

    threading.Thread(target=run, daemon=True).start()


def hang_up(sockets):
    for end in sockets:
        with contextlib.suppress(OSError), end:
            end.shutdown(socket.SHUT_RDWR)


def compile_c(sources, program, static=False):
    shared = [f"-L{LIBRARIES}", "-ltickshard_c", f"-Wl,-rpath,{LIBRARIES}"]
    library = [LIBRARIES / "libtickshard_c.a", "-Wl,--gc-sections", "-lpthread", "-ldl", "-lm"] if static else shared
    subprocess.run(["cc", "-std=c11", "-g", *STRICT, *sources, *library, "-o", program], check=True)
    return program
