"""Clients and proxies that know nothing of tickshard: openssl, Node's `ws` and HAProxy."""

import json
import socket
import ssl
import subprocess

import pytest
import trustme
from conftest import ROOT, free_port, is_listening, opening, wait_for

TLS = "[tls]\ncertificate = 'both.pem'\nkey = 'both.pem'\n"
WS = """
const [url, ca, hex] = process.argv.slice(1);
const socket = new (require('ws'))(url, { ca: require('fs').readFileSync(ca) });
const heard = {};
socket.on('open', () => socket.send(Buffer.from(hex, 'hex')));
socket.once('message', (data) => { heard.message = data.toString('hex'); socket.ping('there?'); });
socket.on('pong', (data) => { heard.pong = data.toString(); socket.close(); });
socket.on('close', (code) => console.log(JSON.stringify({ ...heard, code })));
"""


@pytest.fixture
def authority(tmp_path):
    """Leaves a certificate for 127.0.0.1 with its key in both.pem, and returns the path of its authority's."""

    def issue(key_type=trustme.KeyType.ECDSA):
        root = trustme.CA()
        issued = root.create_child_ca().issue_cert("127.0.0.1", key_type=key_type)
        issued.private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
        root.cert_pem.write_to_path(tmp_path / "root.pem")
        return tmp_path / "root.pem"

    return issue


def is_placed(batch):
    """The first message of the batch is of field 6."""
    _, messages = batch.split(b"\x0a", 1)
    return messages[1 + (messages[0] > 127)] == 6 << 3 | 2


def through_ws(url, root, player):
    command = ["node", "-e", WS, url, root, opening(player).hex()]
    heard = json.loads(subprocess.check_output(command, cwd=ROOT / "sdk/typescript", timeout=60))
    assert is_placed(bytes.fromhex(heard["message"]))
    assert (heard["pong"], heard["code"]) == ("there?", 1000)


@pytest.mark.parametrize("key_type", trustme.KeyType)
def test_openssl_logs_in_over_both_versions(serve, run, authority, key_type):
    root = authority(key_type)
    server = serve(TLS)
    for player, version in enumerate(["-tls1_2", "-tls1_3"]):
        flags = ["-connect", server.listen, "-CAfile", root, "-verify_ip", "127.0.0.1", "-verify_return_error"]
        client = run(["openssl", "s_client", "-quiet", version, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        client.stdin.write(opening(player))
        client.stdin.flush()
        assert is_placed(client.stdout.read(8))


def test_ws_logs_in_with_and_without_tls(serve, authority):
    root = authority()
    server = serve(TLS)
    through_ws(f"ws://{server.listen}", root, 1)
    through_ws(f"wss://{server.listen}/any/path?x=1", root, 2)


@pytest.mark.parametrize("header", ["send-proxy", "send-proxy-v2 proxy-v2-options crc32c,ssl"])
def test_behind_haproxy_each_client_is_known_by_its_own_address(serve, run, authority, tmp_path, header):
    root = authority()
    server = serve(f"proxies = '127.0.0.9'\n{TLS}[limits]\npending_streams_per_address = 1", TICKSHARD_SHARDS="1")
    passing, ending = free_port(), free_port()
    (tmp_path / "haproxy.cfg").write_text(f"""
global
    maxconn 100
listen players
    mode tcp
    timeout connect 30s
    timeout client 30s
    timeout server 30s
    bind 127.0.0.1:{passing}
    bind 127.0.0.1:{ending} ssl crt both.pem
    server one {server.listen} source 127.0.0.9 {header}
""")
    run(["haproxy", "-f", "haproxy.cfg"])
    wait_for(lambda: is_listening(ending))

    def connect(host):
        server.streams.append(socket.create_connection(("127.0.0.1", passing), source_address=(host, 0)))
        return server.streams[-1]

    # Two that stay silent from one address, of which one is too many; and others who get in meanwhile.
    connect("127.0.0.20"), connect("127.0.0.20")
    wait_for(lambda: "rate_limited peer=127.0.0.20:" in server.log.read_text())
    bare = connect("127.0.0.21")
    secure = ssl.create_default_context(cafile=root).wrap_socket(connect("127.0.0.22"), server_hostname="127.0.0.1")
    for player, stream in enumerate([bare, secure]):
        stream.sendall(opening(player))
        assert is_placed(stream.recv(4096))
    through_ws(f"wss://127.0.0.1:{ending}", root, 3)
    assert "127.0.0.9" not in server.log.read_text()
