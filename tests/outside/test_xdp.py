"""`--udp xdp` between two hosts, which are network namespaces with veth pairs between them and no other route."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import ADMIN_TOKEN, BINARIES, SECRETS, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make network namespaces")

TICKSHARD = BINARIES / "tickshard"
ENV = SECRETS | {"PATH": os.environ["PATH"]}
V4, V6 = "198.18.0.1", "[2001:2::1]"


class Hosts:
    def __init__(self, run, folder):
        self.run, self.folder = run, folder
        self.server, self.bots = (f"tickshard-{os.getpid()}-{host}" for host in ("server", "bots"))

    def ip(self, host, words):
        return subprocess.run(["ip", "-n", host, *words.split()], check=True, capture_output=True, text=True).stdout

    def connect(self, name, subnet):
        """Adds a pair with two queues, on which the server is host 1 of the subnet and the bots are host 2."""
        queues = "numtxqueues 2 numrxqueues 2"
        self.ip(self.server, f"link add {name} {queues} type veth peer {name} {queues} netns {self.bots}")
        for number, host in enumerate((self.server, self.bots), 1):
            self.ip(host, f"address add 198.18.{subnet}.{number}/24 dev {name}")
            self.ip(host, f"address add 2001:2:{subnet}::{number}/64 dev {name} nodad")
            self.ip(host, f"link set {name} up")

    def command(self, host, *words):
        return ["ip", "netns", "exec", host, *words]

    def output(self, host, *words):
        command = self.command(host, *words)
        return subprocess.run(command, check=False, env=ENV, cwd=self.folder, capture_output=True, text=True)

    def serve_words(self, flags):
        return [TICKSHARD, *f"serve --udp xdp --tls-elsewhere --admin [::]:7401 --ready-file ready {flags}".split()]

    def serve(self, listen, flags="--shards 2"):
        ready = self.folder / "ready"
        ready.unlink(missing_ok=True)
        process = self.run(self.command(self.server, *self.serve_words(f"--listen {listen}:7400 {flags}")), env=ENV)
        wait_for(lambda: ready.exists() or process.poll() is not None)
        assert ready.exists()
        return process

    def start_load(self, address, seconds, admin=V4):
        words = f"load lockstep --players 20 --seconds {seconds} --json --connect {address}:7400 --admin {admin}:7401"
        return self.run(self.command(self.bots, TICKSHARD, *words.split()), env=ENV, stdout=subprocess.PIPE)

    def frames(self):
        """How many datagrams each shard has sent as frames."""
        token = f"Authorization: Bearer {ADMIN_TOKEN}"
        metrics = self.output(self.server, "curl", "-s", "--noproxy", "*", "-H", token, "127.0.0.1:7401/metrics")
        lines = metrics.stdout.splitlines()
        return [float(line.split()[-1]) for line in lines if line.startswith("tickshard_xdp_sent_datagrams_total")]

    def wait_for_frames(self):
        before = sum(self.frames())
        wait_for(lambda: sum(self.frames()) > before + 300)

    def received(self, name):
        return json.loads(self.ip(self.bots, f"-j -s link show {name}"))[0]["stats64"]["rx"]["packets"]


def finish(load):
    report = json.loads(load.communicate()[0])
    assert load.returncode == 0, report
    return report


@pytest.fixture
def hosts(run, tmp_path):
    hosts = Hosts(run, tmp_path)
    for host in (hosts.server, hosts.bots):
        subprocess.run(["ip", "netns", "add", host], check=True)
        hosts.ip(host, "link set lo up")
    hosts.connect("eth0", 0)
    yield hosts
    for host in (hosts.server, hosts.bots):
        subprocess.run(["ip", "netns", "delete", host], check=True)


@pytest.mark.parametrize(("listen", "address"), [(V4, V4), ("[::]", V4), ("[::]", V6)])
def test_each_shard_sends_its_matches_as_frames_that_the_other_host_accepts(hosts, listen, address):
    hosts.serve(listen)
    report = finish(hosts.start_load(address, 2))
    frames = hosts.frames()
    assert len(frames) == 2 and min(frames) > 0 and sum(frames) > report["frames_delivered"] / 2


def test_no_thread_keeps_a_privilege_and_a_restart_finds_the_queues_free(hosts):
    for _ in range(2):
        server = hosts.serve(V4)
        for task in Path(f"/proc/{server.pid}/task").iterdir():
            status = dict(line.split(":", 1) for line in (task / "status").read_text().splitlines())
            assert [int(status[key], 16) for key in ("CapEff", "CapPrm", "CapAmb", "NoNewPrivs")] == [0, 0, 0, 1]
        server.kill()
        server.wait()


def test_frames_follow_a_neighbour_and_a_route_and_the_socket_takes_what_leaves_elsewhere(hosts):
    hosts.connect("eth1", 1)
    hosts.serve(V4, "--shards 1")
    load = hosts.start_load(V4, 12)
    hosts.wait_for_frames()

    # The bots' host drops frames to its old address, so the match goes on only if the server hears of the new one.
    hosts.ip(hosts.bots, "link set eth0 address 02:00:00:00:00:42")
    hosts.ip(hosts.server, "neighbour replace 198.18.0.2 lladdr 02:00:00:00:00:42 dev eth0")
    hosts.wait_for_frames()

    before = hosts.received("eth1")
    hosts.output(hosts.bots, "sysctl", "net.ipv4.conf.all.rp_filter=0", "net.ipv4.conf.eth1.rp_filter=0")
    hosts.ip(hosts.server, "route add 198.18.0.2 via 198.18.1.2 table 7")
    hosts.ip(hosts.server, "rule add from 198.18.0.1 ipproto udp sport 7400 table 7")
    wait_for(lambda: hosts.received("eth1") > before + 300)

    hosts.ip(hosts.bots, "address add 198.18.0.9/24 dev eth0")
    hosts.ip(hosts.server, "route replace 198.18.0.2 via 198.18.0.9 table 7")
    hosts.wait_for_frames()
    assert finish(load)["inputs_refused"] == 0


def test_a_start_that_cannot_work_fails_with_the_reason(hosts):
    def refusal(flags, *wrapper):
        outcome = hosts.output(hosts.server, *wrapper, *hosts.serve_words(flags))
        assert outcome.returncode == 2
        return outcome.stderr

    assert "lo is not Ethernet" in refusal("--listen 127.0.0.1:7400")
    assert "eth0 has no queue 2" in refusal(f"--listen {V4}:7400 --shards 3")
    assert "CAP_NET_RAW" in refusal(f"--listen {V4}:7400 --shards 1", "setpriv", "--bounding-set=-net_raw")
    locks_nothing = ["prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock"]
    assert "locked memory" in refusal(f"--listen {V4}:7400 --shards 1", *locks_nothing)
    hosts.ip(hosts.server, "link set eth0 mtu 1100")
    assert "MTU of 1100" in refusal(f"--listen {V4}:7400 --shards 1")
    hosts.ip(hosts.server, "link set eth0 mtu 1500")
    hosts.serve(V4)
    assert "a running tickshard, has queue 0" in refusal(f"--listen {V4}:7500 --shards 1")
    hosts.connect("eth1", 1)
    assert "does not name one interface" in refusal("--listen 0.0.0.0:7500")


def test_tune_says_whether_the_host_could_use_it(hosts):
    def advice(shards):
        settings = json.loads(hosts.output(hosts.server, TICKSHARD, "tune", "--json", f"--shards={shards}").stdout)
        return next((it["value"], it["verdict"]) for it in settings["settings"] if it["setting"] == "xdp")

    assert advice(2) == ("works on eth0", "consider")
    assert advice(3)[0].startswith("cannot work: eth0 has no queue 2")
