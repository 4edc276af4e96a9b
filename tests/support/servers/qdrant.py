"""A Qdrant server for the tests: the one in ATTESTMEM_TEST_QDRANT, or qdrant-client's local mode.

Local mode is put behind the REST routes that the index uses, so that the real HTTP client runs and several
processes can share it. Local mode has no snapshots, strict mode or replicas. Those are imitated here from
Qdrant's API reference: a snapshot is only a name, and a filter needs an index, as in Qdrant Cloud.
"""

import copy
import json
import os
import sys
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from pydantic_core import to_json
from qdrant_client import QdrantClient, models

_DONE = {"operation_id": 0, "status": "completed"}


class Refused(Exception):
    """Holds the reply's status."""


class LocalQdrant(ThreadingHTTPServer):
    def __init__(self, api_key=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.api_key, self.down = api_key, False
        self.engine, self.lock = QdrantClient(":memory:"), threading.Lock()
        self.snapshots, self.shard_snapshots, self.indexes = set(), set(), set()
        self.failing = lambda method, path, body: False
        self.lagging = None
        """A second replica that takes no more writes. Searches reach it, and other reads the first."""
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *arguments):
        # A client that was killed, or gave up, is part of some tests.
        if not isinstance(sys.exception(), ConnectionError | json.JSONDecodeError):
            super().handle_error(*arguments)

    def stall_a_replica(self):
        self.lagging = copy.deepcopy(self.engine)

    def answer(self, method, path, body, query):
        engine = self.engine
        match method, path:
            case "GET", ["aliases"]:
                return engine.get_aliases()
            case "GET", ["collections"]:
                return engine.get_collections()
            case "POST", ["collections", "aliases"]:
                actions = models.ChangeAliasesOperation(**body).actions
                for action in actions:
                    if isinstance(action, models.CreateAliasOperation):
                        self._require(action.create_alias.collection_name)
                return engine.update_collection_aliases(actions)
            case "PUT", ["collections", name]:
                asked = models.CreateCollection(**body)
                return engine.create_collection(name, asked.vectors, asked.sparse_vectors)
            case "DELETE", ["collections", name]:
                return engine.delete_collection(name)
            case _, ["collections", name, *rest]:
                self._require(name)
                return self._in_collection(name, method, rest, body, query)
        raise KeyError(path)

    def _require(self, name):
        if not self.engine.collection_exists(name):
            raise KeyError(name)

    def _require_indexes(self, name, where):
        if any((name, each["key"]) not in self.indexes for each in where["must"] if "key" in each):
            raise Refused(400)

    def _in_collection(self, name, method, path, body, query):
        engine = self.engine
        match method, path:
            case "PUT", ["index"]:
                self.indexes.add((name, body["field_name"]))
                return _DONE
            case "PUT", ["points"]:
                return engine.upsert(name, models.PointsList(**body).points)
            case "POST", ["points"]:
                found = engine.retrieve(name, body["ids"])
                if self.lagging and query.get("consistency") == "all":
                    return [each for each in found if each in self.lagging.retrieve(name, body["ids"])]
                return found
            case "POST", ["points", "query", "batch"]:
                for each in body["searches"]:
                    self._require_indexes(name, each["filter"])
                # Local mode is always exact, and warns of a request that asks for it.
                searches = [models.QueryRequest(**{**each, "params": None}) for each in body["searches"]]
                return (self.lagging or engine).query_batch_points(name, searches)
            case "POST", ["points", "scroll"]:
                self._require_indexes(name, body["filter"])
                asked = models.ScrollRequest(**body)
                points, offset = engine.scroll(
                    name, asked.filter, asked.limit, None, asked.offset, asked.with_payload, asked.with_vector
                )
                return {"points": points, "next_page_offset": offset}
            case "POST", ["snapshots"]:
                self.snapshots.add((name, snapshot := f"{uuid.uuid4().hex}.snapshot"))
                return {"name": snapshot, "size": 0}
            case "GET", ["snapshots"]:
                return [{"name": snapshot, "size": 0} for of, snapshot in self.snapshots if of == name]
            case "DELETE", ["snapshots", snapshot]:
                self.snapshots.remove((name, snapshot))
                return True
            case "GET", ["cluster"]:
                shards = [{"shard_id": number, "points_count": 0, "state": "Active"} for number in (0, 1)]
                others = {"remote_shards": [], "shard_transfers": []}
                return {"peer_id": 1, "shard_count": 2, "local_shards": shards, **others}
            case "GET", ["shards", shard, "snapshots"]:
                return [
                    {"name": each[2], "size": 0} for each in self.shard_snapshots if each[:2] == (name, shard)
                ]
            case "DELETE", ["shards", shard, "snapshots", snapshot]:
                self.shard_snapshots.remove((name, shard, snapshot))
                return True
        raise KeyError(path)


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        server, (_, _, path, query, _) = self.server, urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        server.requests.append((self.command, path, raw))
        status, result = 200, None
        if server.down or server.failing(self.command, path, raw):
            status = 503
        elif self.headers.get("api-key") != server.api_key:
            status = 401
        else:
            try:
                with server.lock:
                    steps, body = path.strip("/").split("/"), json.loads(raw or "{}")
                    result = server.answer(self.command, steps, body, dict(parse_qsl(query)))
            except Refused as refusal:
                (status,) = refusal.args
            except KeyError:
                status = 404
        reply = to_json({"result": result, "status": "ok", "time": 0})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = do_DELETE = _serve

    def log_message(self, *_):
        pass


def client_of(url, api_key=None):
    return QdrantClient(url=url, port=None, api_key=api_key, check_compatibility=False, trust_env=False)


@contextmanager
def qdrant_url():
    """On a real server, the collections of attestmem stores that appear meanwhile are deleted afterwards."""
    url = os.environ.get("ATTESTMEM_TEST_QDRANT")
    if not url:
        with LocalQdrant() as local:
            yield local.url
        return
    client = client_of(url)
    before = {each.name for each in client.get_collections().collections}
    try:
        yield url
    finally:
        for name in {each.name for each in client.get_collections().collections} - before:
            if name.startswith("attestmem-"):
                client.delete_collection(name)
        client.close()
