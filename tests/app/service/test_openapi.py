"""Schemathesis against the OpenAPI document, with an owner's token."""

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from attestmem.api.operation import OPERATIONS
from attestmem.client.protocol import path_of
from support.servers.serving import http_client

# It writes to whatever folder it is given, so test_operations.py calls it instead.
WRITES_FILES = {"maintenance.backup"}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def schema(url, store):
    store.remember("Refunded 240 EUR for the April invoice", subject="0")
    with http_client(url) as http:
        document = http.get("/openapi.json").json()
    # A made-up principal would be denied nearly everything, before the call is reached.
    for path in document["paths"].values():
        for operation in path.values():
            operation.pop("parameters", None)
    loaded = schemathesis.openapi.from_dict(document)
    loaded.validate()
    return loaded


@pytest.mark.parametrize(
    "name", sorted({name for name, each in OPERATIONS.items() if not each.local} - WRITES_FILES)
)
def test_no_request_is_a_server_error_and_replies_keep_to_the_document(schema, url, token, name, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    operation = schema[path_of(name)]["POST"]
    for mode, examples in (
        (schemathesis.GenerationMode.POSITIVE, 8),
        (schemathesis.GenerationMode.NEGATIVE, 4),
    ):

        @settings(max_examples=examples, phases=[Phase.generate])
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            case.call_and_validate(base_url=url, headers={"Authorization": f"Bearer {token}"}, checks=CHECKS)

        send()
