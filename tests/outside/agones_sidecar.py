"""A mock of Agones's sidecar. Its routes and messages are those of `sdk.proto` in Agones's own Rust SDK, from
which Agones generates its REST gateway and its OpenAPI file. Unlike that gateway, it refuses unknown fields."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

VERSION = "1.61.0"


def fetch_protos():
    sources = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry/src"
    pattern = f"*/agones-{VERSION}/proto"
    if not any(sources.glob(pattern)):
        # It unpacks the crate, and neither builds it nor fetches its dependencies.
        subprocess.run(["cargo", "info", "--quiet", f"agones@{VERSION}"], cwd="/", check=True)
    return next(sources.glob(pattern))


@functools.cache
def routes():
    """For each method and path: the class of its body, or None if it has none, and that of its answer."""
    protos, pool = fetch_protos(), descriptor_pool.DescriptorPool()
    with tempfile.NamedTemporaryFile() as compiled:
        folders = [f"-I{protos / part}" for part in ("sdk", "googleapis", "grpc-gateway")]
        protoc = [sys.executable, "-m", "grpc_tools.protoc", *folders, "--include_imports", f"-o{compiled.name}"]
        subprocess.run([*protoc, "sdk.proto"], check=True)
        for file in descriptor_pb2.FileDescriptorSet.FromString(compiled.read()).file:
            pool.Add(file)

    class_of = message_factory.GetMessageClass
    # Only this pool's own class of options knows the extension.
    options = class_of(pool.FindMessageTypeByName("google.protobuf.MethodOptions"))
    http, found = pool.FindExtensionByName("google.api.http"), {}
    for call in pool.FindServiceByName("agones.dev.sdk.SDK").methods:
        rule = options.FromString(call.GetOptions().SerializeToString()).Extensions[http]
        method = rule.WhichOneof("pattern")
        body = class_of(call.input_type) if rule.body else None
        found[method.upper(), getattr(rule, method)] = body, class_of(call.output_type)
    return found


def mistake(method, path, content_type, body):
    """The status and the reason with which a request is refused, if it is."""
    if (method, path) not in routes():
        return (405, "no such method") if any(path == route for _, route in routes()) else (404, "no such route")
    expected, _ = routes()[method, path]
    if expected is None:
        return (400, "it takes no body") if body else None
    if content_type != "application/json":
        return 415, "the body must be application/json"
    try:
        fields = json.loads(body)
        if not isinstance(fields, dict):
            return 400, "the body must be an object"
        json_format.ParseDict(fields, expected())
    except (ValueError, json_format.ParseError) as error:
        return 400, str(error)
    return None


def written(method, path, fields):
    """An answer as the gateway writes it, with the schema's own names and with zeros. A wrong one raises."""
    message = json_format.ParseDict(fields, routes()[method, path][1]())
    options = {"preserving_proto_field_name": True, "always_print_fields_with_no_presence": True}
    return json_format.MessageToJson(message, **options).encode()


def game_server(address, port):
    """One that is scheduled, with its port of protocol TCPUDP split in two."""
    status = {
        "state": "Scheduled",
        "address": address,
        "addresses": [{"type": "InternalDNS", "address": "node.invalid"}],
        "ports": [{"name": f"players-{protocol}", "port": port} for protocol in ("tcp", "udp")],
    }
    return {"object_meta": {"name": "tickshard-a", "generation": 1}, "status": status}


class Sidecar(ThreadingHTTPServer):
    """Holds its port from the start, and refuses connections until it is opened."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.env = {"AGONES_SDK_HTTP_PORT": str(self.server_port)}
        self.game_server = game_server("node-1.invalid", 7654)
        # The paths of the requests that the description allows, and what was wrong with the others.
        self.calls, self.mistakes = [], []
        # For a path, its next answers: fields, an error's status, or a function that gives either.
        self.scripts = {}
        self.thread = threading.Thread(target=self.serve_forever, args=[0.01])
        routes()

    def open(self):
        self.server_activate()
        self.thread.start()
        return self

    def close(self):
        if self.thread.is_alive():
            self.shutdown()
        self.server_close()

    def answer(self, method, path, content_type, body):
        if refusal := mistake(method, path, content_type, body):
            self.mistakes.append(f"{method} {path}: {refusal[1]}")
            return refusal[0], b"{}"
        usual = self.game_server if path == "/gameserver" else {}
        answer = self.scripts[path].pop(0) if self.scripts.get(path) else usual
        answer = answer() if callable(answer) else answer
        self.calls.append(path)
        return (answer, b"{}") if isinstance(answer, int) else (200, written(method, path, answer))

    def handle_error(self, *_):
        # A server that is killed resets its connection.
        if not isinstance(sys.exception(), ConnectionError):
            self.mistakes.append(repr(sys.exception()))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionResetError
        status, answer = self.server.answer(self.command, self.path, self.headers.get_content_type(), body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_DELETE = do_GET = do_HEAD = do_OPTIONS = do_PATCH = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass
