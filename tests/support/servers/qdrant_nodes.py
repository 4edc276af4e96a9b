"""Real Qdrant nodes on loopback, from ATTESTMEM_TEST_QDRANT_BINARY, with proxies before and between them."""

import itertools
import os
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from support.servers.links import Link, is_of
from support.servers.serving import free_port


def eventually(attempt, *failures, seconds=90):
    """The first true result of `attempt`, which may raise `failures` until then."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*failures):
            if result := attempt():
                return result
        time.sleep(0.2)
    result = attempt()
    assert result, f"not so after {seconds} s"
    return result


class Node:
    """All its files are in `folder`. `settings` are Qdrant's own, as `storage__max_collections=3`."""

    def __init__(self, folder, *arguments, **settings):
        self.folder, port, peer_port = folder, free_port(), free_port()
        self.link, self.in_rotation = Link(peer_port), True
        self.url, self.peer_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{self.link.port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self._arguments = [*arguments, *(["--uri", self.peer_url] if "cluster__enabled" in settings else [])]
        self._settings = {
            "service__host": "127.0.0.1",
            "service__http_port": port,
            "service__grpc_port": free_port(),
            "cluster__p2p__port": peer_port,
            **settings,
        }
        folder.mkdir()

    def start(self):
        variables = {f"QDRANT__{name.upper()}": str(value) for name, value in self._settings.items()}
        command = [os.environ["ATTESTMEM_TEST_QDRANT_BINARY"], "--disable-telemetry", *self._arguments]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=variables, stdout=log, stderr=log)

    def wait(self):
        eventually(lambda: self.http.get("/readyz").is_success, httpx.TransportError)

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def running(node):
    node.start()
    try:
        with node.link.running():
            node.wait()
            yield node
    finally:
        node.kill()
        node.http.close()


def cut_off(node, nodes):
    """No other node reaches it, and it reaches none. Clients still reach them all."""
    for each in nodes:
        each.link.bar(lambda caller, each=each: each is node or is_of(caller, node.process.pid))


class _Forwarding(BaseHTTPRequestHandler):
    def _forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        headers = {"Content-Type": self.headers.get("Content-Type", "application/json")}
        status, content = 502, b""
        # As nginx does, it passes over a node that takes no connection.
        for _ in self.server.nodes:
            with suppress(httpx.TransportError):
                node = next(each for each in self.server.turns if each.in_rotation)
                reply = node.http.request(self.command, self.path, content=body, headers=headers)
                status, content = reply.status_code, reply.content
                break
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = _forward

    def log_message(self, *_):
        pass


@contextmanager
def cluster(folder, replicas):
    """Three nodes, and the URL of a proxy that sends each request to the next."""
    settings = {"cluster__enabled": "true", "storage__collection__replication_factor": replicas}
    with ExitStack() as stack:
        nodes = [stack.enter_context(running(Node(folder / "node0", **settings)))]
        for name in ("node1", "node2"):
            joining = Node(folder / name, "--bootstrap", nodes[0].peer_url, **settings)
            nodes.append(stack.enter_context(running(joining)))
        proxy = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Forwarding))
        proxy.nodes, proxy.turns = nodes, itertools.cycle(nodes)
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(proxy.shutdown)
        yield nodes, f"http://127.0.0.1:{proxy.server_port}"
