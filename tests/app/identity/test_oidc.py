import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from attestmem import InvalidInput, ServiceUnavailable
from attestmem.config.service import load_settings
from attestmem.identity.oidc import KeySet
from attestmem.service.identification import identifier
from support.servers.serving import http_client, served

ISSUER, SECRET = "https://idp.example/realm", b"a shared secret of thirty-two bytes"
KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}


def key_set(*algorithms):
    keys = [
        {**jwt.get_algorithm_by_name(name).to_jwk(KEYS[name].public_key(), as_dict=True), "kid": name}
        for name in algorithms
    ]
    shared = {**jwt.get_algorithm_by_name("HS256").to_jwk(SECRET, as_dict=True), "kid": "HS256"}
    return json.dumps({"keys": [*keys, shared, {"kty": "RSA", "kid": "broken"}]})


def signed(algorithm="ES256", key=None, kid=None, header=None, **changes):
    claims = {"iss": ISSUER, "aud": ["memory", "other"], "sub": "bot", "exp": time.time() + 600, **changes}
    present = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(
        present, key or KEYS.get(algorithm), algorithm, {"kid": kid or algorithm, **(header or {})}
    )


@pytest.fixture
def table(tmp_path):
    (tmp_path / "keys.json").write_text(key_set(*KEYS))
    return {"oidc_issuer": ISSUER, "oidc_audience": "memory", "oidc_keys": str(tmp_path / "keys.json")}


@pytest.fixture
def whose(store, tmp_path, table):
    return lambda bearer, **more: identifier(store, load_settings(tmp_path, table, **more))(bearer)


def test_the_providers_tokens_work_beside_the_stores_own(store, table, token):
    with served(store, **table) as url:
        for bearer, principal in [*((signed(name), "bot") for name in KEYS), (token, "owner")]:
            with http_client(url, bearer) as http:
                assert http.get("/v1/whoami").json() == {"principal": principal}


@pytest.mark.parametrize(
    "changes",
    [
        {"iss": ISSUER[:-1]},
        {"iss": None},
        {"aud": "other"},
        {"aud": None},
        {"exp": 1_000},
        {"exp": None},
        {"exp": [1]},
        {"nbf": 2**33},
        {"sub": None},
        {"sub": "owner"},
        {"sub": " "},
        {"sub": "x" * 257},
        {"kid": "unknown"},
        {"kid": "RS256"},
        {"key": ec.generate_private_key(ec.SECP256R1())},
        {"algorithm": "ES384", "kid": "ES256", "key": ec.generate_private_key(ec.SECP384R1())},
        {"algorithm": "HS256", "key": SECRET},
        {"algorithm": "HS256", "key": SECRET, "kid": "RS256"},
        {"algorithm": "none", "kid": "ES256"},
        # ID and logout tokens, as the standards and the providers' manuals mark them.
        {"nonce": "n-0S6"},
        {"at_hash": "77QmUPtjPfzWtF2AnpK9RQ"},
        {"typ": "ID"},
        {"token_use": "id"},
        {"typ": "Logout"},
        {"events": {"http://schemas.openid.net/event/backchannel-logout": {}}},
        {"header": {"typ": "logout+jwt"}},
    ],
)
def test_a_token_that_fails_any_check_is_nobodys(whose, changes):
    assert (whose(signed()), whose(signed(**changes))) == ("bot", None)


@pytest.mark.parametrize(
    "changes",
    [{"header": {"typ": "application/at+JWT"}}, {"typ": "Bearer", "nonce": "n"}, {"token_use": "access"}],
)
def test_an_access_token_is_accepted_however_its_provider_marks_it(whose, changes):
    assert whose(signed(**changes)) == "bot"


def test_why_a_token_is_refused_is_logged_once_and_without_the_token(whose, caplog):
    for changes in 2 * [{"aud": "account"}, {"exp": 1_000}, {"typ": "ID"}, {"sub": None}]:
        assert whose(signed(**{"sub": "odalys", **changes})) is None
    causes = ("audience mapper", "expired", "ID or logout", "oidc_claim")
    assert [caplog.text.count(cause) for cause in causes] == [1] * 4
    assert "odalys" not in caplog.text and "eyJ" not in caplog.text


def test_the_claim_and_its_prefix_can_be_chosen_but_never_make_the_owner(whose):
    assert whose(signed(azp="desk"), oidc_claim="azp", oidc_prefix="idp:") == "idp:desk"
    assert whose(signed(sub="ner"), oidc_prefix="ow") is None
    assert whose(signed(azp=["desk"]), oidc_claim="azp") is None


def test_a_file_of_keys_can_be_rotated_while_serving(whose, tmp_path):
    assert whose(signed("ES256")) == "bot"
    (tmp_path / "keys.json").write_text(key_set("EdDSA"))
    assert (whose(signed("ES256")), whose(signed("EdDSA"))) == (None, "bot")


@pytest.mark.parametrize("content", ["", "[]", '{"keys": [1]}', key_set()], ids=len)
def test_a_file_with_no_public_key_is_refused_at_the_start(whose, tmp_path, content):
    (tmp_path / "keys.json").write_text(content)
    with pytest.raises(InvalidInput, match="public signing key"):
        whose("anything")


def test_a_url_is_fetched_for_new_keys_but_not_for_every_request():
    published, fetches, now = [key_set("ES256")], [], [0]

    class Provider(BaseHTTPRequestHandler):
        def do_GET(self):
            fetches.append(now[0])
            self.send_response(200 if published[0] else 500)
            self.end_headers()
            self.wfile.write(published[0].encode())

    def has(kid, at):
        now[0] = at
        return bool(keys.named(kid))

    with HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        keys = KeySet(f"http://127.0.0.1:{provider.server_port}/keys", lambda: now[0])
        try:
            assert has("ES256", 0) and has("ES256", 100)
            published[0] = key_set("ES256", "EdDSA")
            assert has("EdDSA", 101) and not has("unknown", 102) and fetches == [0, 101]
            published[0] = key_set("EdDSA")
            assert not has("ES256", 500)
            published[0] = ""
            assert has("EdDSA", 1_000)
            with pytest.raises(ServiceUnavailable):
                has("EdDSA", 5_000)
            published[0] = key_set("EdDSA")
            assert has("EdDSA", 5_010)
        finally:
            provider.shutdown()
