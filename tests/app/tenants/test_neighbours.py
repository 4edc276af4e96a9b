"""The two-world test between tenants: a caller cannot tell a server with a neighbour from one without."""

import shutil
from contextlib import contextmanager

import pytest
from starlette.testclient import TestClient

from attestmem.adapters.mcp_http import application
from support import probes
from support.probes import Transcript
from support.servers.serving import http_client
from support.servers.tenants import hosting
from support.standin import StandInModels
from support.worlds import CALLER, two_worlds


@contextmanager
def over_http(server, token):
    with http_client(server.url, token) as raw:

        def call(name, **arguments):
            reply = raw.post(f"/v1/{name.removesuffix('_page')}", json=arguments)
            sent, body = {key: value for key, value in reply.headers.items() if key != "date"}, reply.json()
            return {**(body if isinstance(body, dict) else {}), "http": [reply.status_code, sent, reply.text]}

        yield call


@contextmanager
def over_mcp(server, token):
    app = application(server.sign_in, tenant_of=server.tenant_of)
    headers = {"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"}
    with TestClient(app, "http://127.0.0.1:1", headers=headers) as raw:

        def call(name, **arguments):
            asked = {"name": name.replace("records_page", "list_records"), "arguments": arguments}
            reply = raw.post(
                "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": asked}
            )
            return {**reply.json()["result"].get("structuredContent", {}), "mcp": reply.text}

        yield call


def transcript(folder, interface, *, alone):
    """The neighbour has the same subjects, principals and refs, and more records. It erases as we go."""
    with two_worlds(folder, 1, StandInModels(), size=8) as (ours, theirs):
        token, neighbours = (
            ours.memory.tokens.create(CALLER).token,
            theirs.memory.tokens.create("owner").token,
        )
    if alone:
        shutil.rmtree(theirs.folder)
    with hosting(folder, clock=ours.clock) as server, interface(server, token) as call:
        ask = Transcript(ours, call)
        # The other tenant's ids, too, must look like ids that were never stored.
        ours.ids |= {f"theirs {label}": each for label, each in theirs.ids.items()}
        ask("get", id=theirs.ids[theirs.visible[0]])
        probes.recalls(ask, 1, 2)
        if not alone:
            with server.connect(neighbours) as neighbour:
                neighbour.remember("The spoken language is Czech", subject="ada", scope="care", ref="shared")
                for hold in neighbour.retention.holds():
                    neighbour.retention.release(hold.id)
                assert neighbour.erase(subject="ada").records_erased > 5
        probes.lookups(ask, 1, 2)
        probes.writes(ask, "round", 4)
    return ask.lines()


@pytest.mark.parametrize("interface", [over_http, over_mcp])
def test_a_neighbour_changes_nothing_that_a_caller_is_told(tmp_path, interface):
    alone, beside = (transcript(tmp_path / str(each), interface, alone=each) for each in (True, False))
    assert alone == beside
    assert all(outcome in "".join(alone) for outcome in ("found", "no_match", "no such record"))
