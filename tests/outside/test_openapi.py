"""The API against its own OpenAPI document."""

import sys
from pathlib import Path

import schemathesis
from conftest import ADMIN_TOKEN, wait_for

HEADERS = {"Authorization": f"Bearer {ADMIN_TOKEN}"}


def test_schemathesis_finds_nothing(serve, run):
    server = serve()
    server.log_in(42)
    server.end_a_room()
    config = Path(__file__).with_name("schemathesis.toml")
    command = [Path(sys.executable).with_name("schemathesis"), "--config-file", config, "run"]
    assert run([*command, f"{server.url}/openapi.json", "-H", f"Authorization: Bearer {ADMIN_TOKEN}"]).wait() == 0
    assert "ERROR" not in server.log.read_text()


def test_the_answers_that_chance_does_not_reach_fit_the_document_too(serve):
    server = serve()
    document = schemathesis.openapi.from_url(f"{server.url}/openapi.json", headers=HEADERS)

    def check(method, path, status, **parts):
        case = document[path][method].Case(**parts)
        response = case.call(headers=HEADERS)
        assert response.status_code == status
        case.operation.validate_response(response)

    server.log_in(42, "Ann")
    assert server.load("lockstep --players 2 --seconds 1").wait() == 0
    finished = wait_for(lambda: server.call("GET", "/v1/rooms?state=finished")["rooms"])[0]
    server.create_room(seats=[{"player": "42"}])
    player = {"zone": 1, "id": "42"}
    check("GET", "/v1/rooms/{id}", 200, path_parameters={"id": finished["id"]})
    check("GET", "/v1/players/{zone}/{id}", 200, path_parameters=player)
    check("POST", "/v1/players/{zone}/{id}/transfer", 200, path_parameters=player, body={"scene": 2, "force": True})
    check("GET", "/v1/scenes", 200)
    check("GET", "/v1/events", 200)
    check("POST", "/v1/drain", 202, body={"deadline_s": 600})
    check("GET", "/readyz", 503)
