"""A moto server with the round trip of a real cloud, and without moto's cost in CPU time. All of it is on loopback.

A read that was answered since the last write is answered again from memory, so plan once before timing a plan.
"""

import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from msgspec import Struct

_HOST = "127.0.0.1"
_READ = re.compile(rb"(?:Action=|\.)(?:Get|List|Describe)[A-Z]")
_OWN_HEADERS = ("content-length", "connection", "transfer-encoding")
_START_SECONDS = 60


class Load(Struct):
    calls: int = 0
    refused: int = 0
    peak: int = 0
    """The most calls at once."""


class _Answer(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


class SlowCloud(ThreadingHTTPServer):
    """Each call takes `latency` seconds. Those past `rate` in one second get a 503, which the SDK tries again."""

    request_queue_size = 512

    def __init__(self, moto_port: int) -> None:
        super().__init__((_HOST, 0), _Call)
        self.latency = 0.0
        self.rate = 0
        """No limit if it is 0."""
        self._moto_port = moto_port
        self._load = Load()
        self._running = 0
        self._admitted: Counter[int] = Counter()
        self._answers: dict[tuple[str, str, str, bytes], _Answer] = {}
        self._lock = threading.Lock()

    @property
    def environment(self) -> dict[str, str]:
        """Points the AWS provider here, and at nothing else."""
        return {
            "AWS_ENDPOINT_URL": f"http://{_HOST}:{self.server_port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def take_load(self) -> Load:
        """Since it was last taken."""
        with self._lock:
            load, self._load = self._load, Load()
        return load

    def answer(self, method: str, path: str, headers: dict[str, str], target: str, body: bytes) -> _Answer:
        now = time.monotonic()
        with self._lock:
            if 0 < self.rate <= self._admitted[int(now)]:
                self._load.refused += 1
                return _Answer(503, [], b"")
            self._admitted[int(now)] += 1
            self._running += 1
            self._load.calls += 1
            self._load.peak = max(self._load.peak, self._running)
        key = (method, path, target, body)
        if (found := self._answers.get(key)) is None:
            found = self._forward(method, path, headers, body)
            if method in ("GET", "HEAD") or _READ.search(target.encode() or body):
                self._answers[key] = found
            else:
                self._answers = {}
        time.sleep(max(0.0, now + self.latency - time.monotonic()))
        with self._lock:
            self._running -= 1
        return found

    def _forward(self, method: str, path: str, headers: dict[str, str], body: bytes) -> _Answer:
        with closing(HTTPConnection(_HOST, self._moto_port)) as moto:
            moto.request(method, path, body, headers)
            reply = moto.getresponse()
            kept = [(name, value) for name, value in reply.getheaders() if name.lower() not in _OWN_HEADERS]
            return _Answer(reply.status, kept, reply.read())


class _Call(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    server: SlowCloud

    def serve(self) -> None:
        body, target = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.headers.get("X-Amz-Target", "")
        answer = self.server.answer(self.command, self.path, dict(self.headers), target, body)
        self.send_response_only(answer.status)
        for name, value in (*answer.headers, ("Content-Length", str(len(answer.body)))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_PATCH = serve


@contextmanager
def slow_cloud() -> Iterator[SlowCloud]:
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        port = probe.getsockname()[1]
    command = (sys.executable, "-m", "moto.server", "-H", _HOST, "-p", str(port))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as moto:
        try:
            _await_port(port, moto)
            with SlowCloud(port) as cloud:
                threading.Thread(target=cloud.serve_forever, daemon=True).start()
                try:
                    yield cloud
                finally:
                    cloud.shutdown()
        finally:
            moto.kill()


def _await_port(port: int, moto: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + _START_SECONDS
    while moto.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex((_HOST, port)) == 0:
                return
        time.sleep(0.05)
    raise SystemExit("moto did not start. It comes with the `dev` extra, which `make test` installs.")


def aimed_at(cloud: SlowCloud, environ: dict[str, str]) -> dict[str, str]:
    """The environment without any setting of a real account."""
    return {name: value for name, value in environ.items() if not name.startswith("AWS_")} | cloud.environment
