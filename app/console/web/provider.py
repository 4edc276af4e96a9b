"""OpenID Connect's code flow with PKCE. It only fetches an access token, which is checked like any other."""

import hashlib
import logging
import secrets
import time
from base64 import urlsafe_b64encode
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote_plus

import httpx
import jwt
from pydantic import AnyHttpUrl, BaseModel, Field, ValidationError

from attestmem.config.service import ServiceSettings
from attestmem.console.web.sessions import Browser, Credentials
from attestmem.ledger.addresses import is_loopback
from attestmem.ledger.errors import Denied, InvalidInput, ServiceUnavailable

logger = logging.getLogger(__name__)

CALLBACK = "/sign-in/callback"
_SECONDS_TO_SIGN_IN = 600


class _Metadata(BaseModel):
    issuer: str
    authorization_endpoint: AnyHttpUrl
    token_endpoint: AnyHttpUrl


class _Tokens(BaseModel):
    access_token: str
    refresh_token: str | None = None


class _Refusal(BaseModel):
    """RFC 6749, 5.2. Only the code is logged, since a description may quote a token."""

    error: str = Field(pattern=r"^\w{1,64}$")


def _unavailable(cause: str) -> ServiceUnavailable:
    logger.warning("The identity provider cannot be used: %s.", cause)
    return ServiceUnavailable("the identity provider cannot be used now; the server's log says why")


def _ask(method: str, url: str, **options: Any) -> httpx.Response:
    secure = url.startswith("https:")
    if not secure and not is_loopback(httpx.URL(url).host):
        raise _unavailable("its endpoints must be https URLs")
    try:
        return httpx.request(method, url, timeout=10, trust_env=secure, verify=secure, **options)
    except httpx.HTTPError as error:
        raise _unavailable(type(error).__name__) from None


class Provider:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings, self._client = settings, settings.oidc_client_id or ""
        self._callback = f"{settings.console_url}{CALLBACK}"
        self._resource = {"resource": settings.oidc_resource} if settings.oidc_resource else {}  # RFC 8707.
        self._password: tuple[str, str] | None = None
        if file := settings.oidc_client_secret_file:
            try:  # RFC 6749, 2.3.1, has both form-encoded.
                self._password = quote_plus(self._client), quote_plus(file.read_bytes().strip())
            except OSError as error:
                raise InvalidInput(f"oidc_client_secret_file cannot be read: {error}") from None

    @cached_property
    def _metadata(self) -> _Metadata:
        issuer = self._settings.oidc_issuer or ""
        reply = _ask("GET", f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        try:
            metadata = _Metadata.model_validate_json(reply.content)
        except ValidationError:
            raise _unavailable("oidc_issuer has no discovery document") from None
        if metadata.issuer != issuer:  # OpenID Connect Discovery, 4.3.
            raise _unavailable("its discovery document names another issuer than oidc_issuer")
        return metadata

    def address(self, browser: Browser, wanted: str) -> str:
        """Where the browser signs in. The state is sealed for it, so no other can finish what it began."""
        verifier = secrets.token_urlsafe(48)
        challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        asked = {
            "response_type": "code",
            "client_id": self._client,
            "redirect_uri": self._callback,
            "scope": self._settings.oidc_scope,
            "state": browser.wrap("state", [verifier, wanted, time.time() + _SECONDS_TO_SIGN_IN]),
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            # Without it Auth0 gives an opaque token. Others must ignore it (RFC 6749, 3.1).
            "audience": self._settings.oidc_audience,
            **self._resource,
        }
        return str(httpx.URL(str(self._metadata.authorization_endpoint)).copy_merge_params(asked))

    def redeem(self, browser: Browser, state: str, code: str | None) -> tuple[Credentials, str]:
        """The tokens, and the page that was wanted. Raises `Denied` if the sign-in did not succeed."""
        verifier, wanted, until = browser.unwrap("state", state) or ("", "", 0)
        if time.time() > until:
            raise Denied("this sign-in took too long, or was begun in another browser. Start it again")
        terms = {"code": code, "code_verifier": verifier, "redirect_uri": self._callback}
        if not code or (tokens := self._tokens("authorization_code", terms)) is None:
            raise Denied("the identity provider did not sign you in. Try again, or ask whoever runs it")
        return Credentials(bearer=tokens.access_token, refresh=tokens.refresh_token), wanted

    def renewed(self, old: Credentials) -> Credentials | None:
        """None if the provider has ended the session."""
        if not old.refresh or not (new := self._tokens("refresh_token", {"refresh_token": old.refresh})):
            return None
        return Credentials(bearer=new.access_token, refresh=new.refresh_token or old.refresh, since=old.since)

    def _tokens(self, grant: str, terms: dict[str, Any]) -> _Tokens | None:
        """None if the grant is no longer good."""
        # RFC 6749, 2.3, allows one way of naming the client, and Okta refuses two.
        client = {} if self._password else {"client_id": self._client}
        form = {"grant_type": grant, **client, **self._resource, **terms}
        reply = _ask("POST", str(self._metadata.token_endpoint), data=form, auth=self._password)
        with suppress(ValidationError):
            # The status says less: Auth0 gives 403 for a dead grant, and others 400 for a wrong secret.
            if (error := _Refusal.model_validate_json(reply.content).error) == "invalid_grant":
                return None
            raise _unavailable(f"its token endpoint answered {error}")
        try:
            tokens = _Tokens.model_validate_json(reply.content)
            jwt.get_unverified_header(tokens.access_token)
        except ValidationError:
            raise _unavailable(f"its token endpoint gave no token, and status {reply.status_code}") from None
        except jwt.PyJWTError:
            raise _unavailable(
                "its access token is opaque, and not a signed JWT. Register oidc_audience there as an API, "
                "and name it in oidc_resource or oidc_scope if the provider needs that"
            ) from None
        return tokens
