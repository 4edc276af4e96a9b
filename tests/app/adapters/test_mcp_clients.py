"""What real MCP clients send: loose arguments, an Origin, and a first request with no token."""

import pytest
from mcp.shared.auth import ProtectedResourceMetadata
from starlette.testclient import TestClient

from attestmem import InvalidInput
from attestmem.adapters.mcp import MemoryServer
from attestmem.adapters.mcp_http import application
from support.mcp_clients import connected

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
ACCEPT = {"accept": "application/json, text/event-stream"}


@pytest.fixture
def tools(memory):
    with connected(MemoryServer(memory)) as tools:
        yield tools


def test_a_value_with_one_meaning_is_taken(tools):
    for name, sent, meant in [
        ("metadata", '{"ward": 4}', {"ward": 4}),
        ("confidence", "0.8", 0.8),
        ("subject", 48201, "48201"),
        ("mentions", '["p2", 3]', ["p2", "3"]),
        ("mentions", "p2", ["p2"]),
        ("mentions", "null", []),
        ("scope", "", "default"),
        ("occurred_at", "None", None),
        ("text", "null", "null"),
        ("text", '{"a": 1}', '{"a": 1}'),
    ]:
        result = tools("remember", **{"text": "A note", "subject": "p1", name: sent})
        assert result.structured_content[name] == meant, result.content
    for limit in (5.0, "5", " 5.0 "):
        assert len(tools("list_records", limit=limit).structured_content["records"]) == 5
    assert not tools("recall", query="A note?", limit=5.0, leads="True").is_error


def test_the_word_null_is_no_key(tools, memory):
    for text in ("Allergic to nuts", "Lives in Graz"):
        tools("remember", text=text, subject="p1", key="null", idempotency_key="null")
    assert [each.key for each in memory.records()] == [None, None]


def test_any_other_value_is_refused_by_name(tools):
    given = {"recall": {"query": "a"}, "remember": {"text": "a", "subject": "p1"}}
    for tool, name, sent in [
        ("recall", "limit", 5.5),
        ("recall", "limit", True),
        ("recall", "limit", "five"),
        ("recall", "leads", "maybe"),
        ("remember", "subject", "null"),
        ("remember", "subject", 1.5),
        ("remember", "metadata", "[1]"),
        ("remember", "metadata", '{"a": '),
        ("remember", "mentions", "Doe, Jane"),
        ("remember", "occurred_at", 20240325),
    ]:
        result = tools(tool, **{**given[tool], name: sent})
        assert result.content[0].text.startswith(f"InvalidInput: {name} "), (name, sent)


def test_a_brief_and_a_narrowed_recall_over_several_subjects(tools, memory):
    tools.tools()  # From here on, the client checks each result against its schema.
    memory.remember(
        "The refund amount was 240 EUR", subject="p1", scope="billing", occurred_at="2024-03-25T10:00"
    )
    assert "240 EUR" in tools("brief", subject="p1", max_chars=500.0).structured_content["text"]
    asked = {"query": "What was the refund amount?", "asker": "Ada", "reference": 7, "scope": "billing"}
    for subjects in (["p1", "policy"], '["p1", "policy"]'):
        found = tools(
            "recall", subject=subjects, since="2024-03-25", until="2024-03-25", **asked
        ).structured_content
        assert (found["complete"], [part["answered"] for part in found["parts"]]) == (True, [True])
    assert tools("recall", until="2024-03-24", **asked).structured_content["outcome"] == "no_match"


def client(memory, **options):
    app = application(memory, {"good": "bot"}.get, **options)
    return TestClient(app, "http://127.0.0.1:1", headers=ACCEPT)


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_a_foreign_origin_is_refused_wherever_the_server_listens(memory, host):
    with client(memory, host=host, origins=["https://desk.example.org/"]) as http:
        for origin, status in [
            ("https://other.example.org", 403),
            ("null", 403),
            ("https://desk.example.org", 200),
            ("http://localhost:6274", 200),
            (None, 200),
        ]:
            headers = {"authorization": "Bearer good"} | ({"origin": origin} if origin else {})
            assert http.post("/mcp", json=INITIALIZE, headers=headers).status_code == status
    with pytest.raises(InvalidInput, match="--allow-origin"):
        client(memory, origins=["*"])


def test_a_client_without_a_token_is_told_where_to_get_one(memory):
    well_known = "/.well-known/oauth-protected-resource/mcp"
    with client(memory) as http:
        assert (
            f'resource_metadata="http://127.0.0.1:1{well_known}"'
            in http.post("/mcp").headers["www-authenticate"]
        )
        assert http.get(well_known).json()["resource"] == "http://127.0.0.1:1/mcp"
    public, issuer = "https://memory.example.org", "https://login.example.org/realm"
    with client(memory, public_url=f"{public}/mcp", issuer=issuer) as http:
        assert f'"{public}{well_known}"' in http.post("/mcp").headers["www-authenticate"]
        metadata = ProtectedResourceMetadata.model_validate(http.get(well_known).json())
        assert (str(metadata.resource), str(metadata.authorization_servers[0])) == (f"{public}/mcp", issuer)
        proxied = {"authorization": "Bearer good", "host": "memory.example.org"}
        assert http.post("/mcp", json=INITIALIZE, headers=proxied).status_code == 200


def test_a_client_is_told_which_scope_to_ask_for(memory):
    scopes = ["openid", "api://attestmem/use"]
    with client(memory, issuer="https://login.example.org", scopes=scopes) as http:
        assert 'scope="openid api://attestmem/use"' in http.post("/mcp").headers["www-authenticate"]
        assert http.get("/.well-known/oauth-protected-resource/mcp").json()["scopes_supported"] == scopes
    with pytest.raises(InvalidInput, match="oidc_scope"):
        client(memory, scopes=['a"b'])


def test_an_allowed_page_passes_its_preflight_and_can_read_a_refusal(memory):
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    with client(memory, origins=["https://desk.example.org"]) as http:
        for origin in ("https://desk.example.org", "http://localhost:6274"):
            preflight = http.options("/mcp", headers={"origin": origin, **asking})
            assert (preflight.status_code, preflight.headers["access-control-allow-origin"]) == (200, origin)
            refused = http.post("/mcp", headers={"origin": origin})
            assert refused.status_code == 401
            assert "WWW-Authenticate" in refused.headers["access-control-expose-headers"]
        for origin in ("https://desk.example.org.example.com", "http://localhost:1.example.com", "null"):
            preflight = http.options("/mcp", headers={"origin": origin, **asking})
            assert "access-control-allow-origin" not in preflight.headers
