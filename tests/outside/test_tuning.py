"""The files in tuning/: the script on made-up hosts, and the seccomp profile as libseccomp loads it."""

import errno
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pyseccomp
import pytest
import trustme
from conftest import ROOT, WEBHOOK_SECRET, Server

TUNING = ROOT / "tuning"
PROFILE = json.loads((TUNING / "seccomp.json").read_text())
NIC = "made0"
PAIRS = [f"{NIC}-TxRx-{queue}" for queue in range(4)]

# Like a driver, it makes the queues that it is asked for.
ETHTOOL = """#!/bin/sh
cd "${0%/*}/.."
[ "$1" = -l ] && exec cat channels
[ -e busy ] && exit 1
echo "$@" > asked
cd "sys/class/net/$2/queues" && shift 2
while [ $# -gt 0 ]; do
    for kind in $(echo "$1" | sed 's/combined/rx tx/'); do
        rm -r "$kind"-*
        for queue in $(seq 0 $(($2 - 1))); do mkdir "$kind-$queue"; done
    done
    shift 2
done
"""


class Host:
    """One interface, whose interrupts are numbered from 30 in the order of `names`, and a disk's at 29."""

    def __init__(self, root, names=PAIRS, now=4, most=4, virtio=False, kinds=("Combined",)):
        self.root, self.queues = root, f"sys/class/net/{NIC}/queues"
        card = "sys/devices/pci0000:00/0000:00:03.0"
        device = f"{card}/virtio2" if virtio else card
        self.write("sys/devices/system/cpu/online", "0-71")
        self.write(f"{device}/vendor", "")
        for queue in range(now):
            self.write(f"{self.queues}/rx-{queue}/rps_cpus", "00,00000000,00000000")
            self.write(f"{self.queues}/tx-{queue}/xps_cpus", "00,00000000,00000000")
        (root / f"sys/class/net/{NIC}/device").symlink_to(root / device)

        lines = ["     CPU0  CPU1"]
        for irq, name in enumerate(["nvme0q1", *names], 29):
            lines.append(f" {irq}:  12  0  PCI-MSIX  1-edge  {name}")
            self.write(f"proc/irq/{irq}/smp_affinity_list", "any")
            if irq > 29:
                self.write(f"{card}/msi_irqs/{irq}", "msix")
        self.write("proc/interrupts", "\n".join([*lines, "NMI:  0  0  Non-maskable interrupts"]))

        def counts(count):
            return "\n".join(
                f"{kind}:\t\t{count if kind in kinds else 'n/a'}" for kind in ("RX", "TX", "Other", "Combined")
            )

        report = f"Pre-set maximums:\n{counts(most)}\nCurrent hardware settings:\n{counts(now)}"
        self.write("channels", f"Channel parameters for {NIC}:\n{report}")
        self.write("bin/ethtool", ETHTOOL).chmod(0o755)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
        return path

    def read(self, pattern):
        return [file.read_text().strip() for file in sorted(self.root.glob(pattern)) if file.is_file()]

    def spread(self, *arguments, status=0):
        command = [TUNING / "spread-interrupts", "--root", self.root, *arguments]
        env = {"PATH": f"{self.root}/bin:{os.environ['PATH']}"}
        done = subprocess.run(command, env=env, check=False, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def affinities(self):
        disk, *rest = self.read("proc/irq/*/smp_affinity_list")
        assert disk == "any"
        return " ".join(rest)

    def masks(self, kind):
        return self.read(f"{self.queues}/*/{kind}_cpus")


def test_each_core_gets_a_queue_in_the_order_of_the_list(tmp_path):
    host = Host(tmp_path, [NIC, *PAIRS], now=2, most=8)
    assert host.spread(NIC, "10,2-4").stderr == ""
    assert host.read("asked") == [f"-L {NIC} combined 4"]
    assert host.affinities() == "any 10 2 3 4"
    assert (host.masks("xps"), host.masks("rps")) == (["400", "4", "8", "10"], [])


def test_too_few_queues_are_shared_by_rps_until_there_are_enough(tmp_path):
    host = Host(tmp_path, PAIRS[:2], now=2, most=2)
    host.spread(NIC, "2-4,33,64")
    assert host.affinities() == "2 3"
    assert host.masks("rps") == host.masks("xps") == ["1,00000000,00000014", "2,00000008"]
    host.spread(NIC, "2-3")
    assert (host.masks("rps"), host.read("asked")) == (["0", "0"], [])


@pytest.mark.parametrize(
    ("names", "options", "affinities"),
    [
        ("virtio2-config virtio2-input.0 virtio2-output.0 virtio2-input.1", {"virtio": True}, "any 4 4 5"),
        ("mlx5_async0@pci:0000:00:03.0 mlx5_comp0@pci:0000:00:03.0 mlx5_comp1@pci:0000:00:03.0", {}, "any 4 5"),
        (f"{NIC}-rx-0 {NIC}-rx-1 {NIC}-tx-0 {NIC}-tx-1", {"kinds": ("RX", "TX")}, "4 5 4 5"),
    ],
)
def test_interrupts_are_matched_to_queues_as_drivers_name_them(tmp_path, names, options, affinities):
    host = Host(tmp_path, names.split(), **options)
    assert host.spread(NIC, "4-5").stderr == ""
    assert (host.affinities(), host.masks("xps")) == (affinities, ["10", "20"])


def test_a_card_with_one_fixed_queue_gets_rps_alone(tmp_path):
    host = Host(tmp_path, [NIC], now=1)
    (tmp_path / "channels").unlink()
    assert "keeps the queues that it has" in host.spread(NIC, "2-3").stderr
    assert (host.affinities(), host.masks("rps"), host.masks("xps")) == ("2", ["c"], ["00,00000000,00000000"])


def test_a_dry_run_prints_what_a_real_one_does_and_changes_nothing(tmp_path):
    host = Host(tmp_path, now=2)
    before = host.read("**/*")
    planned = [line for line in host.spread("--dry-run", NIC, "2-7").stdout.splitlines() if not line.startswith("#")]
    assert host.read("**/*") == before
    assert len(planned) == 1 + 3 * 4
    assert planned == host.spread(NIC, "2-7").stdout.splitlines()


def test_a_managed_interrupt_and_irqbalance_are_warned_of_and_the_rest_is_done(tmp_path):
    host = Host(tmp_path)
    host.write("proc/812/comm", "irqbalance")
    # Even root cannot write to a folder.
    (managed := tmp_path / "proc/irq/31/smp_affinity_list").unlink()
    managed.mkdir()
    warnings = host.spread(NIC, "2-5").stderr
    assert "irqbalance is running" in warnings and f"{PAIRS[1]} stays where it is" in warnings
    assert (host.affinities(), host.masks("xps")) == ("2 4 5", ["4", "8", "10", "20"])


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        *(([NIC, cores], 2, "as in 2-7,10") for cores in ("", "7-2", "2,", "2-", "two", "1024")),
        ([NIC, "2-4,3"], 2, "core 3 is listed twice"),
        ([NIC, "70-72"], 2, "core 72 is not online"),
        ([NIC], 2, "expected an interface and a list"),
        ([NIC, "2", "--dryrun"], 2, "no option --dryrun"),
        (["made1", "2"], 2, f"this host has: bond0 {NIC}"),
        (["bond0", "2"], 2, "name each interface under it"),
        ([NIC, "2"], 1, "could not set the queues"),
    ],
)
def test_an_error_says_what_is_wrong_and_changes_nothing(tmp_path, arguments, status, message):
    host = Host(tmp_path)
    host.write("sys/class/net/bond0/queues/rx-0/rps_cpus", "0")
    host.write("busy", "")
    before = host.read("**/*")
    assert message in host.spread(*arguments, status=status).stderr
    assert host.read("**/*") == before


def confined(command):
    """The command as a container starts it: under the profile, by a shell that runs something else first."""
    return [sys.executable, __file__, "/bin/sh", "-ec", 'mkdir -p data; exec "$@"', "sh", *command]


def load_profile():
    assert PROFILE["defaultAction"] == "SCMP_ACT_ERRNO"
    rules = pyseccomp.SyscallFilter(pyseccomp.ERRNO(PROFILE["defaultErrnoRet"]))
    for rule in PROFILE["syscalls"]:
        assert rule["action"] == "SCMP_ACT_ALLOW"
        conditions = [
            pyseccomp.Arg(
                arg["index"],
                getattr(pyseccomp, arg["op"].removeprefix("SCMP_CMP_")),
                arg["value"],
                arg.get("valueTwo", 0),
            )
            for arg in rule.get("args", [])
        ]
        for name in rule["names"]:
            rules.add_rule(pyseccomp.ALLOW, name, *conditions)
    rules.load()


@pytest.fixture
def receiver(tmp_path):
    """A TLS listener, with its authority in `ca.pem`."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(90)
        yield listener, tls


@pytest.mark.parametrize("io", ["uring", "epoll"])
def test_under_the_profile_bots_play_a_webhook_is_sent_and_the_server_drains(run, tmp_path, receiver, io):
    def start(command, **options):
        return run(confined(command), **options)

    listener, tls = receiver
    webhook = f'url = "https://localhost:{listener.getsockname()[1]}/"\nsecret = "{WEBHOOK_SECRET}"'
    config = f'io = "{io}"\nshards = 2\n[webhook]\nevents = ["room.ended"]\n{webhook}'
    root = trustme.CA()
    root.cert_pem.write_to_path(tmp_path / "root.pem")
    root.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "players.pem")
    config += '\n[tls]\ncertificate = "players.pem"\nkey = "players.pem"'
    server = Server(start, tmp_path, config, {"SSL_CERT_FILE": "ca.pem"})
    server.run = run
    assert "Seccomp:\t2" in Path(f"/proc/{server.process.pid}/status").read_text()
    assert f'io="{io}"' in server.text("GET", "/metrics")
    server.end_a_room()
    with tls.wrap_socket(listener.accept()[0], server_side=True) as stream:
        assert stream.recv(4) == b"POST"
    listener.close()
    bots = [server.load(f"{kind} --players 10 --seconds 1") for kind in ("scene --tls-ca root.pem", "lockstep")]
    assert [bot.wait() for bot in bots] == [0, 0]
    server.process.send_signal(signal.SIGHUP)
    server.process.terminate()
    assert server.process.wait(90) == 0
    assert os.strerror(errno.ENOSYS) not in server.log.read_text()


def test_the_profile_refuses_what_it_does_not_list(tmp_path):
    def error(name, *arguments):
        number = pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)
        code = f"import ctypes as c; c.CDLL(None, use_errno=True).syscall{number, *arguments}; print(c.get_errno())"
        return int(subprocess.check_output(confined([sys.executable, "-Sc", code]), cwd=tmp_path))

    # Without the profile each is invalid or does nothing, and none gives ENOSYS.
    new_user_and_shared_folder, packet_family = 0x10000200, 17
    assert error("unshare", 0) == errno.ENOSYS
    assert error("setuid", -1) == errno.ENOSYS
    assert error("clone", new_user_and_shared_folder, 0, 0, 0, 0) == errno.ENOSYS
    assert error("socket", packet_family, -1, 0) == errno.ENOSYS
    assert error("socket", 2, -1, 0) == errno.EINVAL


def test_every_name_in_the_profile_is_a_system_call():
    names = [name for rule in PROFILE["syscalls"] for name in rule["names"]]
    assert [name for name in names if pyseccomp.resolve_syscall(pyseccomp.Arch.X86_64, name) < 0] == []


if __name__ == "__main__":
    load_profile()
    os.execv(sys.argv[1], sys.argv[1:])
