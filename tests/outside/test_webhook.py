"""The webhook, checked by the Standard Webhooks project's own library."""

import signal
import ssl
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from conftest import WEBHOOK_SECRET, free_port, wait_for
from standardwebhooks import Webhook, WebhookVerificationError

NEXT_SECRET = "whsec_" + "bmV4dG9u" * 4


@pytest.fixture
def receive():
    """Starts a receiver whose `answer` gives each event's status, or that and headers. Returns its attempts."""
    receivers = []

    def start(port, answer=lambda event: 204, tls=None):
        attempts = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, headers = self.rfile.read(int(self.headers["content-length"])), dict(self.headers)
                event = Webhook(WEBHOOK_SECRET).verify(body, headers)
                status, more = given if isinstance(given := answer(event), tuple) else (given, {})
                attempts.append({"event": event, "status": status, "body": body, "headers": headers, "at": time.time()})
                self.send_response(status)
                for name, value in more.items():
                    self.send_header(name, value)
                self.send_header("location", "/elsewhere")
                self.end_headers()

        receivers.append(receiver := ThreadingHTTPServer(("127.0.0.1", port), Handler))
        if tls:
            receiver.socket = tls.wrap_socket(receiver.socket, server_side=True)
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        return attempts

    yield start
    for receiver in receivers:
        receiver.shutdown()


def config(port, scheme="http", rest=""):
    return f'[webhook]\nurl = "{scheme}://localhost:{port}/"\nsecret = ["{NEXT_SECRET}", "{WEBHOOK_SECRET}"]\n{rest}'


def taken(attempts):
    return {attempt["event"]["id"]: attempt["event"] for attempt in attempts if attempt["status"] == 204}


def test_each_event_is_signed_with_every_secret_and_is_what_a_poll_gives(serve, receive):
    port = free_port()
    attempts, server = receive(port), serve(config(port))
    server.log_in(9007199254740993)
    server.create_room(key="ключ\n</script>")
    server.call("DELETE", f"/v1/rooms/{server.call('GET', '/v1/rooms')['rooms'][0]['id']}")
    wait_for(lambda: len(attempts) == 3)
    assert taken(attempts) == {event["id"]: event for event in server.call("GET", "/v1/events")["events"]}
    for attempt in attempts:
        Webhook(NEXT_SECRET).verify(attempt["body"], attempt["headers"])
        with pytest.raises(WebhookVerificationError):
            Webhook(NEXT_SECRET).verify(attempt["body"] + b" ", attempt["headers"])


def test_an_event_that_keeps_failing_is_tried_ever_less_often_under_one_id_and_holds_up_no_other(serve, receive):
    port, statuses = free_port(), iter([500, 302, 404, 204])
    attempts = receive(port, lambda event: next(statuses) if event["data"]["key"] == "first" else 204)
    server = serve(config(port))
    server.call("DELETE", f"/v1/rooms/{server.create_room(key='first')['id']}")
    for _ in range(19):
        server.end_a_room()
    wait_for(lambda: len(taken(attempts)) == 20)
    first = [attempt["headers"] for attempt in attempts if attempt["event"]["data"]["key"] == "first"]
    assert (len(attempts), len(first), len({headers["webhook-id"] for headers in first})) == (23, 4, 1)
    assert int(first[3]["webhook-timestamp"]) - int(first[0]["webhook-timestamp"]) >= 5
    wait_for(lambda: server.metric("tickshard_webhook_lag_seconds") == 0)


def test_no_players_event_that_hangs_or_fails_and_no_result_that_hangs_holds_up_a_result(serve, receive):
    port, released = free_port(), threading.Event()

    def answer(event):
        is_first_login = event["type"] == "player.login" and event["data"]["player"] == "0"
        if is_first_login or event["data"].get("key") == "first":
            released.wait()
        return 204 if event["type"] == "room.ended" else 500

    attempts, server = receive(port, answer), serve(config(port))
    for player in range(20):
        server.log_in(player)
    wait_for(lambda: len(server.call("GET", "/v1/events")["events"]) >= 40)
    server.call("DELETE", f"/v1/rooms/{server.create_room(key='first')['id']}")
    for _ in range(3):
        server.end_a_room()
    wait_for(lambda: len(taken(attempts)) >= 3)
    assert "timeout" not in server.log.read_text()
    released.set()


def failures(server):
    return server.metric('tickshard_webhook_attempts_total{outcome="failed"}')


@pytest.mark.parametrize(
    ("status", "retry_after"), [(429, lambda: "3"), (503, lambda: formatdate(time.time() + 4, usegmt=True))]
)
def test_nothing_is_sent_until_the_time_that_retry_after_names(serve, receive, status, retry_after):
    port = free_port()
    attempts = receive(port, lambda event: 204 if attempts else (status, {"retry-after": retry_after()}))
    server = serve(config(port))
    server.end_a_room()
    wait_for(lambda: failures(server))
    server.end_a_room()
    server.log_in(1)
    wait_for(lambda: len(taken(attempts)) == 4)
    assert min(attempt["at"] for attempt in attempts[1:]) - attempts[0]["at"] > 2.5


@pytest.mark.parametrize("status", [429, 502, 504])
def test_an_overloaded_receiver_gets_a_pause_before_other_events_too(serve, receive, status):
    port = free_port()
    attempts = receive(port, lambda event: 204 if attempts else status)
    server = serve(config(port))
    server.end_a_room()
    wait_for(lambda: failures(server))
    server.end_a_room()
    wait_for(lambda: len(taken(attempts)) == 2)
    assert attempts[1]["at"] - attempts[0]["at"] > 0.7


@pytest.mark.parametrize("how", ["api", "signal"])
def test_a_receiver_that_is_gone_is_sent_nothing_until_a_reload_and_then_all(serve, receive, how):
    port = free_port()
    attempts, server = receive(port, lambda event: 204 if attempts else 410), serve(config(port))
    rooms = {server.end_a_room()["id"]}
    wait_for(lambda: failures(server))
    rooms.add(server.end_a_room()["id"])
    # The first event would have been tried again after a second.
    wait_for(lambda: server.metric("tickshard_webhook_lag_seconds") > 2.5 or len(attempts) > 1)
    assert len(attempts) == 1 and "until a reload" in server.log.read_text()

    if how == "api":
        server.call("POST", "/v1/reload")
    else:
        server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: {event["data"]["id"] for event in taken(attempts).values()} == rooms)


def test_what_came_while_the_receiver_was_down_outlasts_a_kill(serve, receive):
    port = free_port()
    server = serve(config(port, rest='events = ["room.ended"]'))
    server.log_in(1)
    rooms = {server.end_a_room()["id"] for _ in range(30)}
    wait_for(lambda: failures(server))
    assert server.metric("tickshard_webhook_lag_seconds") > 0
    server.process.kill()
    server.process.wait()

    attempts = receive(port)
    serve(config(port))
    wait_for(lambda: len(taken(attempts)) == 31)
    # The login was not for the webhook, but the logout that this start has made is.
    assert {event["data"].get("id", event["type"]) for event in taken(attempts).values()} == rooms | {"player.logout"}


def test_a_receiver_that_hangs_delays_no_player_and_loses_nothing(serve, receive):
    port, released = free_port(), threading.Event()
    attempts, server = receive(port, lambda event: released.wait() and 204), serve(config(port))
    assert server.load("lockstep --players 20 --seconds 2").wait() == 0
    assert attempts == []
    released.set()
    events = server.call("GET", "/v1/events?limit=1000")["events"]
    assert [event["type"] for event in events].count("room.ended") == 2
    wait_for(lambda: len(taken(attempts)) >= len(events))


def test_a_stopping_server_sends_the_results_of_the_rooms_that_it_aborts(serve, receive):
    port = free_port()
    attempts, server = receive(port), serve("drain_s = 0\n" + config(port))
    server.create_room()
    server.process.terminate()
    assert server.process.wait() == 0
    assert [event["data"]["reason"] for event in taken(attempts).values()] == ["shutdown"]


def test_https_goes_by_the_systems_certificates(serve, receive, tmp_path):
    port, authority, tls = free_port(), trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    attempts, server = receive(port, tls=tls), serve(config(port, "https"))
    server.end_a_room()
    wait_for(lambda: "certificate" in server.log.read_text())
    server.process.kill()
    server.process.wait()
    assert attempts == []
    serve(config(port, "https"), SSL_CERT_FILE=str(tmp_path / "ca.pem"))
    wait_for(lambda: taken(attempts))
