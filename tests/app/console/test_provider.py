"""The code flow, against an identity provider that the test runs on loopback."""

import hashlib
import json
import secrets
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from attestmem import Memory
from attestmem.console.web.sessions import Session
from support.servers.console import Visitor, link
from support.servers.serving import free_port, served
from support.standin import StandInModels

KEY = ec.generate_private_key(ec.SECP256R1())
PASSWORD = f"Basic {b64encode(b'console:s%3Acret').decode()}"


class Provider(BaseHTTPRequestHandler):
    """Each code and refresh token is good once. A code needs the verifier of its challenge (RFC 7636).

    As Okta does, it refuses a client that is named twice. As Auth0 does, it needs `audience`, and gives 403.
    """

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        asked = dict(parse_qsl(url.query))
        if url.path == "/authorize":
            assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
            assert asked["audience"] == "attestmem"
            server.open[code := secrets.token_hex()] = asked["code_challenge"], asked["redirect_uri"]
            back = urlencode({"code": code, "state": asked["state"]})
            self.reply(302, {}, location=f"{asked['redirect_uri']}?{back}")
        elif url.path == "/keys":
            self.reply(200, {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True)]})
        else:
            ends = {
                "authorization_endpoint": f"{server.url}/authorize",
                "token_endpoint": f"{server.url}/token",
            }
            self.reply(200, {"issuer": server.url, **ends})

    def do_POST(self):
        server, form = (
            self.server,
            dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode())),
        )
        if form["grant_type"] == "refresh_token":
            good = server.open.pop(form["refresh_token"], None) is True
        else:
            challenge = urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(
                b"="
            )
            good = server.open.pop(form["code"], None) == (challenge.decode(), form["redirect_uri"])
        if "client_id" in form or self.headers["authorization"] != PASSWORD:
            return self.reply(400, {"error": "invalid_client"})
        if not good:
            return self.reply(403, {"error": "invalid_grant"})
        server.open[refresh := secrets.token_hex()] = True
        return self.reply(200, {"access_token": access_token(server, 300), "refresh_token": refresh})

    def reply(self, status, body, **headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def access_token(provider, seconds):
    claims = {"iss": provider.url, "aud": "attestmem", "sub": "eva", "exp": int(time.time()) + seconds}
    return jwt.encode(claims, KEY, "ES256")


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("provider"), free_port()
    (folder / "secret").write_text("s:cret\n")
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server,
        Memory.open(folder / "store", models=StandInModels()) as memory,
    ):
        server.url, server.open, server.sessions = (
            f"http://127.0.0.1:{server.server_port}",
            {},
            folder / "sessions",
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        memory.assign_role("eva", "auditor")
        with served(
            memory,
            port=port,
            console_url=f"http://127.0.0.1:{port}/console",
            console_dir=server.sessions,
            oidc_issuer=server.url,
            oidc_audience="attestmem",
            oidc_keys=f"{server.url}/keys",
            oidc_client_id="console",
            oidc_client_secret_file=folder / "secret",
        ) as server.console:
            yield server
        server.shutdown()


def test_a_session_is_renewed_until_the_provider_ends_it(provider):
    def run_out():
        session = Session(provider.sessions, user.client.cookies["attestmem_session"])
        session.hold(session.credentials().model_copy(update={"bearer": access_token(provider, -100)}))

    user = Visitor(provider.console)
    page = user.get(link(user.get("/trail"), "Sign in with your organisation"))
    assert (page.url.path, "<bdi>eva</bdi>" in page.text) == ("/console/trail", True)
    for _ in range(2):
        run_out()
        assert user.get("/trail").url.path == "/console/trail"
    provider.open.clear()
    run_out()
    assert user.get("/trail").url.path == "/console/sign-in"


def test_a_code_signs_in_only_the_browser_that_asked_for_it(provider):
    def callback(user):
        departure = user.get("/sign-in/provider", follow_redirects=False)
        return user.client.send(departure.next_request, follow_redirects=False).next_request.url

    first, second = Visitor(provider.console), Visitor(provider.console)
    theirs, own = callback(first), callback(second)
    assert "another browser" in second.client.get(theirs).text
    for wrong in (own.copy_set_param("code", theirs.params["code"]), own.copy_remove_param("code")):
        assert "did not sign you in" in second.client.get(wrong).text
    assert "attestmem_session" not in second.client.cookies
    assert second.client.get(own).url.path == "/console/recalls"
