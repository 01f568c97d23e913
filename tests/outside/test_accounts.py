"""Tokens from an identity provider of the test's own, signed by another library than the server's."""

import base64
import contextlib
import hashlib
import hmac
import json
import socket
import sqlite3
import threading
import time
import urllib.error
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from conftest import BINARIES, opening, wait_for
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

ISSUER, AUDIENCE = "https://accounts.example/", "game"
NAMES = f"ticket_issuer = '{ISSUER}'\nticket_audience = '{AUDIENCE}'\n"
NOT_SIGNED = b"not signed with a key"


def claims(account):
    return {"sub": account, "iss": ISSUER, "aud": AUDIENCE, "exp": int(time.time()) + 600}


def new_key(algorithm):
    return rsa.generate_private_key(65537, 2048) if algorithm == "RS256" else ec.generate_private_key(ec.SECP256R1())


def public_pem(key):
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), KeySet)
        self.keys, self.fetches, self.is_down = {"first": ("RS256", new_key("RS256"))}, 0, False
        self.config = f"{NAMES}ticket_jwks_url = 'http://127.0.0.1:{self.server_port}/jwks.json'"

    def token(self, account, kid="first", named=None):
        algorithm, key = self.keys[kid]
        return jwt.encode(claims(account), key, algorithm, {"kid": named or kid})


class KeySet(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        keys = [
            jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | {"kid": kid}
            for kid, (algorithm, key) in self.server.keys.items()
        ]
        self.send_response(503 if self.server.is_down else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"keys": keys}).encode())


@pytest.fixture
def provider():
    with Provider() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def logs_in(server, account, ticket):
    server.log_in(0, ticket=ticket)
    try:
        return server.call("GET", f"/v1/players/1/{account}")["player"] == account
    except urllib.error.HTTPError:
        return False


def test_a_uuid_logs_in_plays_is_barred_and_is_in_the_result(serve, run, provider):
    server, (ada, ben) = serve(provider.config), (str(uuid.uuid4()) for _ in range(2))
    assert logs_in(server, ada, provider.token(ada))
    assert ada.encode() not in server.log_in(0, ticket=provider.token(ben))

    server.create_room(seats=[{"player": ada, "side": 0}, {"player": ben, "side": 1}])
    tokens = [wait_for(lambda who=who: server.call("GET", f"/v1/players/1/{who}")["seats"]) for who in (ada, ben)]
    games = [run([BINARIES / "skirmish", seats[0]["token"]]) for seats in tokens]
    assert [game.wait() for game in games] == [0, 0]
    (ended,) = server.call("GET", "/v1/events?type=room.ended&wait=30")["events"]
    assert [seat["player"] for seat in ended["data"]["result"]["seats"]] == [ada, ben]
    logins = server.call("GET", "/v1/events?type=player.login")["events"]
    assert [event["data"]["player"] for event in logins] == [ada, ben]

    server.call("POST", f"/v1/players/1/{ada}/kick", {"bar_s": 600})
    assert server.call("GET", f"/v1/players/1/{ada}/bar")["player"] == ada
    server.process.kill()
    server.process.wait()
    # The keys, the account and its bar outlast the server, while the provider is down.
    provider.is_down = True
    server = serve(provider.config)
    assert b"barred" in server.log_in(0, ticket=provider.token(ada))
    assert logs_in(server, ben, provider.token(ben))


def test_a_new_key_is_fetched_at_once_and_unknown_kids_do_not_hammer_the_provider(serve, provider):
    server = serve(provider.config)
    assert logs_in(server, "ada", provider.token("ada"))
    provider.keys["second"] = ("ES256", new_key("ES256"))
    assert logs_in(server, "ben", provider.token("ben", "second"))
    before, began = provider.fetches, time.monotonic()
    for kid in range(20):
        assert NOT_SIGNED in server.log_in(0, ticket=provider.token("cy", named=f"unknown-{kid}"))
    assert provider.fetches - before <= 1 + (time.monotonic() - began) // 10


def test_withdrawing_every_key_shuts_every_token_out(serve, provider):
    token, server = provider.token("ada"), serve(provider.config)
    assert logs_in(server, "ada", token)
    server.process.kill()
    server.process.wait()
    provider.keys = {}
    assert NOT_SIGNED in serve(provider.config).log_in(0, ticket=token)


def test_while_the_provider_is_down_a_ticket_of_a_key_in_a_file_is_told_its_own_fault(serve, provider, tmp_path):
    key, provider.is_down = new_key("ES256"), True
    (tmp_path / "key.pem").write_bytes(public_pem(key))
    server = serve(f"{provider.config}\nticket_public_key = 'key.pem'")
    assert b"cannot fetch" in server.log_in(0, ticket=provider.token("ada"))
    assert b"expired" in server.log_in(0, ticket=jwt.encode(claims("ada") | {"exp": 1_700_000_000}, key, "ES256"))


def test_a_new_account_that_waits_for_the_store_holds_up_no_other_login(serve, tmp_path):
    server = serve()
    server.log_in("ada")
    with contextlib.closing(sqlite3.connect(next(tmp_path.glob("*/tickshard.db")), timeout=60)) as db:
        db.execute("BEGIN IMMEDIATE")
        with socket.create_connection(server.streams[0].getpeername()) as newcomer:
            newcomer.sendall(opening("ben"))
            assert b"does not answer" in newcomer.recv(4096)
            assert all(b"does not answer" not in server.log_in(known) for known in ("ada", 7))


@pytest.mark.parametrize("key", [rsa.generate_private_key(65537, 1024), ec.generate_private_key(ec.SECP256K1())])
def test_a_key_that_could_verify_nothing_stops_the_start(serve, tmp_path, key):
    (tmp_path / "key.pem").write_bytes(public_pem(key))
    with pytest.raises(AssertionError, match="expected an Ed25519, RSA or P-256"):
        serve("ticket_public_key = 'key.pem'")


@pytest.mark.parametrize("algorithm", ["RS256", "ES256"])
def test_a_key_in_a_file_verifies_its_own_tokens_and_is_no_hmac_secret(serve, tmp_path, algorithm):
    key = new_key(algorithm)
    (tmp_path / "key.pem").write_bytes(public_pem(new_key("ES256")) + public_pem(key))
    server = serve(f"{NAMES}ticket_public_key = 'key.pem'")
    assert logs_in(server, "ada", jwt.encode(claims("ada"), key, algorithm))
    assert NOT_SIGNED in server.log_in(0, ticket=jwt.encode(claims("ben"), new_key(algorithm), algorithm))

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    signed = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "HS256"}, claims("ben")))
    forged = signed + b"." + encoded(hmac.digest(public_pem(key), signed, hashlib.sha256))
    assert NOT_SIGNED in server.log_in(0, ticket=forged.decode())
