"""The console and the service, with npm's `oidc-provider`, which the OpenID Foundation has certified."""

import os
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from attestmem import Denied, Memory
from attestmem.console.web.sessions import Session
from support.servers import peers
from support.servers.console import Visitor, field, link
from support.servers.serving import free_port, http_client, served
from support.servers.tenants import created, hosting

RESOURCE, SECRET, TEXT = "https://memory.example", "s:cr+t %", "Refunded the April invoice"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    own, port, home = free_port(), free_port(), tmp_path_factory.mktemp("provider")
    url, console = f"http://127.0.0.1:{own}", f"http://127.0.0.1:{port}/console"
    (home / "secret").write_text(SECRET)
    told = {
        "PORT": str(own),
        "CALLBACKS": f"{console}/sign-in/callback",
        "RESOURCE": RESOURCE,
        "SECRET": SECRET,
    }
    # Given as text, so that its import is looked up in the folder where the package is.
    command = ["node", "--input-type=module", "--eval", Path(__file__).with_name("provider.mjs").read_text()]
    settings = {
        "port": port,
        "console_url": console,
        "console_dir": home / "sessions",
        "oidc_issuer": url,
        "oidc_audience": "attestmem",
        "oidc_keys": f"{url}/jwks",
        "oidc_resource": RESOURCE,
        "oidc_client_id": "console",
        "oidc_client_secret_file": home / "secret",
    }
    with (
        peers.started(command, own, cwd=peers.oidc_provider(), env=os.environ | told),
        http_client(url) as http,
    ):
        yield SimpleNamespace(http=http, settings=settings)


def machine_token(provider, client, resource=RESOURCE):
    form = {"grant_type": "client_credentials", "resource": resource}
    return provider.http.post("/token", data=form, auth=(client, "bot")).json()["access_token"]


@contextmanager
def signing_in(url, login):
    """Gives the visitor, and the page that it ends on after the provider's login and consent pages."""
    user = Visitor(url)
    page = user.get(link(user.get("/trail"), "Sign in with your organisation"))
    while page.url.path.startswith("/interaction/"):
        page = user.client.post(
            page.url, data={"prompt": field(page, "prompt"), "login": login, "password": "x"}
        )
    with closing(user.client):
        yield user, page


@pytest.mark.parametrize(
    "client", [{}, {"oidc_client_id": "public-console", "oidc_client_secret_file": None}]
)
def test_an_auditor_signs_in_and_is_renewed_until_the_provider_revokes_the_grant(provider, memory, client):
    memory.assign_role("eva@north", "auditor")
    settings = provider.settings | client
    with served(memory, **settings) as url, signing_in(url, "eva@north") as (user, page):
        assert (page.url.path, "<bdi>eva@north</bdi>" in page.text) == ("/console/trail", True)
        session = Session(settings["console_dir"], user.client.cookies["attestmem_session"])

        def after_its_token_ends():
            session.hold(session.credentials().model_copy(update={"bearer": "ended"}))
            return user.get("/trail").url.path

        assert [after_its_token_ends() for _ in range(2)] == ["/console/trail"] * 2
        named = {"client_id": settings["oidc_client_id"], **({} if client else {"client_secret": SECRET})}
        revoked = provider.http.post(
            "/token/revocation", data={"token": session.credentials().refresh, **named}
        )
        assert (revoked.status_code, after_its_token_ends()) == (200, "/console/sign-in")


@pytest.mark.parametrize(
    ("wrong", "logged"),
    [({"oidc_resource": None}, "opaque"), ({"oidc_client_secret_file": None}, "invalid_client")],
)
def test_the_log_says_what_is_wrong_with_the_set_up(provider, memory, caplog, wrong, logged):
    with served(memory, **provider.settings | wrong) as url, signing_in(url, "eva@north") as (user, _):
        assert "attestmem_session" not in user.client.cookies
    assert logged in caplog.text


def test_an_agent_calls_the_service_only_with_a_token_for_it(provider, memory):
    memory.remember(TEXT, subject="a")
    memory.grant("bot-north", subject="a")
    with served(memory, **provider.settings) as url:
        with Memory.connect(url, token=machine_token(provider, "bot-north")) as agent:
            assert agent.recall(TEXT).answerable
        stray = machine_token(provider, "bot-north", "https://another.example")
        with pytest.raises(Denied), Memory.connect(url, token=stray) as agent:
            agent.recall(TEXT)


def test_the_providers_claim_leads_agents_and_people_to_their_own_tenant(provider, tmp_path):
    owners = {name: created(tmp_path / "tenants", name) for name in ("north", "south")}
    with hosting(tmp_path / "tenants", **provider.settings, oidc_tenant_claim="clinic") as server:
        with server.connect(owners["north"]) as north, server.connect(owners["south"]) as south:
            north.remember(TEXT, subject="a")
            for principal in ("bot-north", "bot-south"):
                north.grant(principal, subject="a")
            north.assign_role("eva@south", "auditor")
            south.assign_role("eva@south", "auditor")
        for name in owners:
            with server.connect(machine_token(provider, f"bot-{name}")) as agent:
                assert agent.recall(TEXT).answerable == (name == "north")
        with signing_in(server.url, "eva@south") as (_, page):
            assert (page.url.path, "bot-south" in page.text, "bot-north" in page.text) == (
                "/console/trail",
                True,
                False,
            )
        with signing_in(server.url, "eva@west") as (user, _):
            assert "attestmem_session" not in user.client.cookies
