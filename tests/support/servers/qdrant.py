"""A Qdrant server for the tests: the one in ATTESTMEM_TEST_QDRANT, or qdrant-client's local mode.

Local mode is put behind the REST routes that the index uses, so that the real HTTP client runs and several
processes can share it. Local mode has no files, snapshots, strict mode, limits or cluster. Those are imitated
here as Qdrant 1.18.3 behaves, which tests/projections/index/test_real_server.py checks on the real one.
"""

import copy
import json
import os
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from pydantic_core import to_json
from qdrant_client import QdrantClient, models

_DONE = {"operation_id": 0, "status": "completed"}
_WORKING = {"consensus_thread_status": "working", "last_update": "2026-01-01T00:00:00Z"}


class Refused(Exception):
    """Holds the reply's status, and its message if that matters."""


class LocalQdrant(ThreadingHTTPServer):
    def __init__(self, api_key=None, peers=0):
        """With `peers`, it is a cluster behind a round-robin proxy, and only node 0 has the shards."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.api_key, self.down = api_key, False
        self.engine, self.lock = QdrantClient(":memory:"), threading.Lock()
        self.peers, self.node, self.max_collections = peers, 0, None
        self.away, self.unapplied = set(), 0
        """The nodes that are down, and how many operations the last node has yet to apply."""
        self.snapshots = set()
        """Each is a node, the path under which it lists the snapshot, and a name."""
        self.indexes, self.shard_keys, self.ghosts = {}, {}, []
        """`ghosts` are the points that a crash would leave in storage/.deleted."""
        self.failing = lambda method, path, body: False
        self.lagging = None
        """A second replica that has missed writes. Searches reach it, and other reads the first."""
        self.lagging_takes_marks = False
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

    def names(self):
        """Those of the stores' own collections."""
        return {each.name for each in self.engine.get_collections().collections if "-empty-" not in each.name}

    def answer(self, method, path, body):
        engine = self.engine
        self.node = (self.node + 1) % max(1, self.peers)
        match method, path:
            case "GET", ["cluster"]:
                return self._cluster()
            case "GET", ["cluster", "telemetry"] if self.peers:
                peers = {number: self._peer(number) for number in range(self.peers)}
                self.unapplied = max(0, self.unapplied - 1)
                return {"collections": {}, "cluster": {"enabled": True, "peers": peers}}
            case "GET", ["snapshots"]:
                return self._snapshots("")
            case "GET", ["collections"]:
                return engine.get_collections()
            case "PUT", ["collections", name]:
                return self._create(name, models.CreateCollection(**body))
            case "DELETE", ["collections", name]:
                if engine.collection_exists(name):
                    self.ghosts += engine.scroll(name, limit=10_000)[0]
                return engine.delete_collection(name)
            case _, ["collections", name, *rest] if engine.collection_exists(name):
                if rest[:1] == ["points"]:
                    return self._points(name, method, rest[1:], body)
                return self._in_collection(name, method, rest, body)
        raise KeyError(path)

    def _cluster(self):
        if not self.peers:
            return {"status": "disabled"}
        raft = {"term": 1, "commit": 9, "pending_operations": 0, "is_voter": True}
        peers = {number: {"uri": ""} for number in range(self.peers)}
        health = {"consensus_thread_status": _WORKING, "message_send_failures": {}}
        return {"status": "enabled", "peer_id": self.node, "peers": peers, "raft_info": raft, **health}

    def _peer(self, number):
        pending = self.unapplied if number == self.peers - 1 else 0
        raft = {"is_voter": True, "term": 1, "commit": 9, "num_pending_operations": pending}
        details = {"version": "1.18.3", "consensus_thread_status": _WORKING, **raft}
        there = number not in self.away
        return {"uri": "", "responsive": there, "details": details if there else None}

    def _create(self, name, asked):
        if self.engine.collection_exists(name):
            raise Refused(409)
        if len(self.engine.get_collections().collections) == self.max_collections:
            raise Refused(400, f"Max collections limit reached: {self.max_collections}")
        if asked.sharding_method == "custom":
            self.shard_keys[name] = set()
        return self.engine.create_collection(name, asked.vectors, asked.sparse_vectors)

    def _snapshots(self, under):
        return [{"name": each[2], "size": 0} for each in self.snapshots if each[:2] == (self.node, under)]

    def _empty(self, name):
        self.engine.delete(name, models.FilterSelector(filter=models.Filter()))
        return True

    def _in_collection(self, name, method, path, body):
        keys = self.shard_keys.get(name)
        match method, path:
            case "GET", []:
                info = self.engine.get_collection(name)
                info.config.params.sharding_method = None if keys is None else models.ShardingMethod.CUSTOM
                index = models.PayloadIndexInfo(data_type="integer", points=0)
                info.payload_schema = dict.fromkeys(self.indexes.get(name, ()), index)
                return info
            case "PUT", ["index"]:
                self.indexes.setdefault(name, {})[body["field_name"]] = body["field_schema"]
                return _DONE
            case "GET", ["cluster"]:
                shard = {"shard_id": 1 if keys else 0, "shard_key": min(keys or [None]), "state": "Active"}
                shards = [] if keys == set() else [shard]
                local = [] if self.node else [{**each, "points_count": 0} for each in shards]
                remote = [{**each, "peer_id": 0} for each in shards] if self.node else []
                placed = {"local_shards": local, "remote_shards": remote, "shard_transfers": []}
                return {"peer_id": self.node, "shard_count": len(shards), **placed}
            case "PUT", ["shards"] if keys == set():
                keys.add(body["shard_key"])
                return True
            case "POST", ["shards", "delete"] if keys:
                keys.remove(body["shard_key"])
                return self._empty(name)
            case _, ["shards", *_] if self.node or len(path) < 3:
                raise Refused(400)
            case "GET", ["shards", "0", "snapshot"] if not self.engine.count(name).count:
                return "an empty shard"
            case "POST", ["shards", "0", "snapshots", "upload"] if b"an empty shard" in body:
                return self._empty(name)
            case "GET", [*under, "snapshots"]:
                return self._snapshots("/".join([name, *under]))
            case "DELETE", [*under, "snapshots", snapshot]:
                self.snapshots.remove((self.node, "/".join([name, *under]), snapshot))
                return True
        raise KeyError(path)

    def _require_indexes(self, name, where):
        """As in Qdrant Cloud's strict mode."""
        for each in where["must"] if where else ():
            kind = "range" if "range" in each else "lookup"
            if "key" in each and not self.indexes.get(name, {}).get(each["key"], {}).get(kind):
                raise Refused(400)

    def _points(self, name, method, path, body):
        engine = self.engine
        writes = method == "PUT" or path == ["payload"]
        if writes and body.get("shard_key") not in self.shard_keys.get(name, {None}):
            raise Refused(404 if "shard_key" in body else 400)
        match method, path:
            case "PUT", []:
                return engine.upsert(name, models.PointsList(**body).points)
            case "POST", ["payload"]:
                self._require_indexes(name, body["filter"])
                for replica in filter(None, (engine, self.lagging if self.lagging_takes_marks else None)):
                    replica.set_payload(name, body["payload"], models.Filter(**body["filter"]))
                return _DONE
            case "POST", []:
                return engine.retrieve(name, body["ids"])
            case "POST", ["query", "batch"]:
                for each in body["searches"]:
                    self._require_indexes(name, each["filter"])
                # Local mode is always exact, and warns of a request that asks for it.
                searches = [models.QueryRequest(**{**each, "params": None}) for each in body["searches"]]
                return (self.lagging or engine).query_batch_points(name, searches)
            case "POST", ["scroll"]:
                self._require_indexes(name, body.get("filter"))
                asked = models.ScrollRequest(**body)
                points, offset = engine.scroll(
                    name, asked.filter, asked.limit, None, asked.offset, asked.with_payload, asked.with_vector
                )
                return {"points": points, "next_page_offset": offset}
        raise KeyError(path)


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        server, path = self.server, urlsplit(self.path).path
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
                    body = raw if path.endswith("/upload") else json.loads(raw or "{}")
                    result = server.answer(self.command, path.strip("/").split("/"), body)
            except Refused as refusal:
                status, *result = refusal.args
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
            if name.startswith("attestmem-") and "-empty-" not in name:
                client.delete_collection(name)
        client.close()
