"""The server beside a mock of Agones's sidecar, and as the Dockerfile and deploy/agones start it."""

import base64
import contextlib
import ctypes
import http.client
import json
import os
import re
import socket
import threading
import time
import tomllib
from pathlib import Path

import pytest
import trustme
import yaml
from agones_sidecar import Sidecar, game_server, written
from conftest import BINARIES, ROOT, Server, delimited, free_port, is_listening, opening, wait_for
from google.protobuf.json_format import ParseError

DEPLOY = ROOT / "deploy/agones"
GAME_SERVER = yaml.safe_load((DEPLOY / "fleet.yaml").read_text())["spec"]["template"]["spec"]
POD = GAME_SERVER["template"]
(CONTAINER,) = POD["spec"]["containers"]
JSON = "application/json"


@pytest.fixture
def sidecar():
    with contextlib.closing(Sidecar()) as sidecar:
        yield sidecar
    assert sidecar.mistakes == []


def advertises(server, address):
    token = base64.urlsafe_b64decode(server.create_room()["seats"][0]["token"] + "==")
    # It is the token's first field.
    return token.startswith(b"\x0a" + delimited(address.encode()))


def status_of(port, method, path, body=None, content_type=JSON):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, body, {"Content-Type": content_type})
        return connection.getresponse().status


def port_of(address):
    return int(address.rpartition(":")[2])


@pytest.mark.parametrize(
    ("address", "advertised"),
    [("127.0.0.9", "127.0.0.9:7123"), ("::1", "[::1]:7123"), ("node-2.invalid", "node-2.invalid:7123")],
)
def test_seat_tokens_name_the_sidecars_address_and_first_port(serve, sidecar, address, advertised):
    sidecar.game_server = game_server(address, 7123)
    sidecar.game_server["status"]["ports"].append({"name": "other", "port": 7001})
    assert advertises(serve(**sidecar.open().env), advertised)


def test_an_address_that_is_given_wins(run, tmp_path, sidecar):
    def start(command, **options):
        return run([*command, "--advertise=play.invalid:7400"], **options)

    assert advertises(Server(start, tmp_path, "", sidecar.open().env), "play.invalid:7400")
    wait_for(lambda: "/ready" in sidecar.calls)


def test_a_sidecar_that_is_late_and_has_no_address_yet_is_waited_for(serve, sidecar):
    no_ports = {"status": {"address": "node-1.invalid"}}
    sidecar.scripts["/gameserver"] = [503, {"status": {"state": "Starting"}}, no_ports]
    threading.Timer(0.5, sidecar.open).start()
    assert advertises(serve(**sidecar.env), "node-1.invalid:7654")
    wait_for(lambda: "/allocate" in sidecar.calls)
    assert [call for call in sidecar.calls if call != "/health"] == [*["/gameserver"] * 4, "/ready", "/allocate"]


def test_a_signal_ends_the_wait_for_the_sidecar(run, sidecar):
    sidecar.scripts["/gameserver"] = [503] * 1000
    process = run(
        [BINARIES / "tickshard", "serve", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"], env=sidecar.open().env
    )
    wait_for(lambda: "/gameserver" in sidecar.calls)
    process.terminate()
    # Not by the signal's default action, which a container's first process does not have.
    assert process.wait(90) == 0
    assert "/ready" not in sidecar.calls


def test_the_sidecar_is_not_called_through_a_proxy(serve, sidecar):
    with contextlib.closing(Sidecar().open()) as proxy:
        url = f"http://127.0.0.1:{proxy.server_port}"
        serve(**sidecar.open().env, HTTP_PROXY=url, http_proxy=url, ALL_PROXY=url)
        wait_for(lambda: {"/ready", "/health"} <= set(sidecar.calls))


def test_ready_comes_once_players_are_accepted_and_until_it_is_taken(run, tmp_path, sidecar):
    port, answers = free_port(), []

    def start(command, **options):
        return run([f"--listen=127.0.0.1:{port}" if "--listen" in str(word) else word for word in command], **options)

    def log_in_and_fail():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as stream:
            stream.sendall(opening(1))
            answers.append(stream.recv(4096))
        return 503

    sidecar.scripts["/ready"] = [log_in_and_fail]
    server = Server(start, tmp_path, "", sidecar.open().env)
    wait_for(lambda: sidecar.calls.count("/ready") == 2)
    assert any(answers)
    wait_for(lambda: server.call("GET", "/v1/events?type=player.login")["events"])


def test_a_host_is_allocated_while_it_has_a_player_or_a_room_and_ready_again_after(serve, sidecar):
    def states():
        return [call for call in sidecar.calls if call in ("/ready", "/allocate")]

    # The first is not taken, and has to be repeated.
    sidecar.scripts["/allocate"] = [503]
    server = serve(**sidecar.open().env)
    wait_for(lambda: states() and sidecar.calls[-1] == "/health")
    assert states() == ["/ready"]
    server.log_in(1)
    wait_for(lambda: states() == ["/ready", "/allocate", "/allocate"])
    server.call("POST", "/v1/players/1/1/kick")
    wait_for(lambda: states()[3:] == ["/ready"])
    server.create_room()
    wait_for(lambda: states()[3:] == ["/ready", "/allocate"])


@contextlib.contextmanager
def hanging(server, name):
    """Stops one of the server's threads, as a debugger would."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    tasks = Path(f"/proc/{server.process.pid}/task").iterdir()
    (thread,) = (int(task.name) for task in tasks if (task / "comm").read_text().strip() == name)
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, thread, None, None) != 0:
        pytest.skip("this machine lets no process trace its child")
    ptrace(interrupt, thread, None, None)
    os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        ptrace(detach, thread, None, None)


def test_health_is_not_reported_while_a_shard_hangs(serve, sidecar):
    server = serve("shards = 1", **sidecar.open().env)
    wait_for(lambda: "/ready" in sidecar.calls)

    def falls_silent():
        before = sidecar.calls.count("/health")
        time.sleep(5)
        return sidecar.calls.count("/health") == before

    with hanging(server, "shard-0"):
        wait_for(falls_silent)
        before = sidecar.calls.count("/health")
    wait_for(lambda: sidecar.calls.count("/health") > before)


def test_health_goes_on_in_a_drain_and_shutdown_comes_once_and_last(serve, sidecar):
    server, at_shutdown = serve(**sidecar.open().env), []
    sidecar.scripts["/shutdown"] = [lambda: at_shutdown.append(is_listening(port_of(server.listen))) or {}]
    room = f"/v1/rooms/{server.create_room()['id']}"
    wait_for(lambda: "/allocate" in sidecar.calls)
    server.process.terminate()
    wait_for(lambda: status_of(port_of(server.admin), "GET", "/readyz") == 503)
    # One may have been on its way.
    before = sidecar.calls.count("/health")
    wait_for(lambda: sidecar.calls.count("/health") >= before + 2)
    assert "/shutdown" not in sidecar.calls

    server.call("DELETE", room)
    assert server.process.wait(90) == 0
    assert [call for call in sidecar.calls if call != "/health"] == ["/gameserver", "/ready", "/allocate", "/shutdown"]
    assert (sidecar.calls[-1], at_shutdown) == ("/shutdown", [False])


def test_a_sidecar_that_fails_stops_neither_the_server_nor_its_exit(serve, sidecar):
    sidecar.scripts = {"/health": [500] * 1000, "/shutdown": [500] * 1000}
    server = serve(**sidecar.open().env)
    wait_for(lambda: sidecar.calls.count("/health") >= 2)
    server.end_a_room()
    server.process.terminate()
    assert server.process.wait(90) == 0
    assert "Agones" in server.log.read_text()


def image(instruction):
    """The rest of the Dockerfile's last line with that instruction."""
    return re.findall(rf"^{instruction} (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)[-1]


def container_env():
    """Without the store, which needs PostgreSQL."""
    env = dict(pair.split("=") for pair in image("ENV").split())
    return env | {
        variable["name"]: variable["value"] for variable in CONTAINER["env"] if variable["name"] != "TICKSHARD_STORE"
    }


def test_the_manifests_agree_with_the_image_and_the_config():
    players, admin = (port_of(container_env()[f"TICKSHARD_{name}"]) for name in ("LISTEN", "ADMIN"))
    assert [(port["containerPort"], port["protocol"]) for port in GAME_SERVER["ports"]] == [(players, "TCPUDP")]
    named = {port["name"]: port["containerPort"] for port in CONTAINER["ports"]}
    assert named[CONTAINER["readinessProbe"]["httpGet"]["port"]] == admin
    services = [service["spec"] for service in yaml.safe_load_all((DEPLOY / "services.yaml").read_text())]
    assert all(service["selector"].items() <= POD["metadata"]["labels"].items() for service in services)
    targets = {
        service.get("type", "ClusterIP"): [port["targetPort"] for port in service["ports"]] for service in services
    }
    assert targets == {"ClusterIP": ["admin"], "LoadBalancer": [players]} and named["admin"] == admin

    config = tomllib.loads((DEPLOY / "config.toml").read_text())
    assert POD["spec"]["terminationGracePeriodSeconds"] >= config["drain_s"] + 120
    assert int(CONTAINER["resources"]["limits"]["cpu"]) > config["shards"]


def test_nodes_that_are_drained_together_evict_one_host_at_a_time():
    files = yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())["resources"]
    applied = [resource for file in files for resource in yaml.safe_load_all((DEPLOY / file).read_text())]
    (budget,) = (resource["spec"] for resource in applied if resource["kind"] == "PodDisruptionBudget")
    assert budget["maxUnavailable"] == 1
    assert budget["selector"]["matchLabels"] == POD["metadata"]["labels"]
    # With `Never`, Agones's own budget covers the pod too, and Kubernetes evicts no pod that has two.
    assert GAME_SERVER["eviction"]["safe"] != "Never"


def test_the_fleets_container_starts_the_server_but_not_without_its_secret(run, tmp_path, sidecar):
    folders = {"config": tmp_path / "config", "certificate": tmp_path / "certificate", "data": tmp_path}
    assert [volume["name"] for volume in POD["spec"]["volumes"]] == list(folders)
    mounts = {mount["mountPath"]: folders[mount["name"]] for mount in CONTAINER["volumeMounts"]}

    def outside(text):
        """With this machine's folders for the pod's, and any free port."""
        for mount, folder in mounts.items():
            text = text.replace(mount, str(folder))
        return re.sub(r":\d+$", ":0", text)

    folders["config"].mkdir()
    (folders["config"] / "config.toml").write_text(outside((DEPLOY / "config.toml").read_text()))
    # A Secret of the type kubernetes.io/tls has these two keys.
    folders["certificate"].mkdir()
    issued = trustme.CA().issue_cert("node-1.invalid")
    issued.cert_chain_pems[0].write_to_path(folders["certificate"] / "tls.crt")
    issued.private_key_pem.write_to_path(folders["certificate"] / "tls.key")

    assert json.loads(image("ENTRYPOINT")) == [image("COPY").split()[-1]] and "command" not in CONTAINER
    command = [BINARIES / "tickshard", *map(outside, CONTAINER["args"]), "--ready-file=ready"]
    env = {name: outside(value) for name, value in container_env().items()} | sidecar.open().env
    assert env["TICKSHARD_DATA"] == str(tmp_path)
    assert run(command, env=env).wait(90) == 2

    server = Server(lambda _, **options: run(command, **options), tmp_path, "", env)
    assert server.listen.startswith("0.0.0.0:") and server.admin.startswith("0.0.0.0:")
    server.listen, server.url = f"127.0.0.1:{port_of(server.listen)}", f"http://127.0.0.1:{port_of(server.admin)}"
    wait_for(lambda: "/ready" in sidecar.calls)
    assert status_of(port_of(server.admin), "GET", CONTAINER["readinessProbe"]["httpGet"]["path"]) == 200
    assert advertises(server, "node-1.invalid:7654")
    server.log_in(1)


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (("POST", "/ready", "{}"), 200),
        (("PUT", "/metadata/label", '{"key": "a", "value": "b"}'), 200),
        (("POST", "/healthz", "{}"), 404),
        (("GET", "/ready"), 405),
        (("POST", "/health"), 400),
        (("POST", "/health", "[]"), 400),
        (("POST", "/ready", '{"now": true}'), 400),
        (("POST", "/reserve", '{"seconds": "soon"}'), 400),
        (("GET", "/gameserver", "{}"), 400),
        (("POST", "/shutdown", "{}", "text/plain"), 415),
    ],
)
def test_the_mock_takes_only_what_agones_describes(sidecar, request_, status):
    assert status_of(sidecar.open().server_port, *request_) == status
    assert (len(sidecar.calls), len(sidecar.mistakes)) == ((1, 0) if status == 200 else (0, 1))
    sidecar.mistakes.clear()


@pytest.mark.parametrize("status", [{"ip": "127.0.0.1"}, {"ports": [7400]}, {"ports": [{"port": "players"}]}])
def test_the_mock_answers_only_what_agones_describes(status):
    with pytest.raises(ParseError):
        written("GET", "/gameserver", {"status": status})
