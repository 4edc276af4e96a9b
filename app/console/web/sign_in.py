"""Signing in, with a token or at an identity provider."""

import math
import re

from starlette.requests import Request
from starlette.responses import Response

from attestmem.config.service import ServiceSettings
from attestmem.console.web import rendering
from attestmem.console.web.admission import ANY_ROLE, Admission, standing_of
from attestmem.console.web.context import ROOT, Form, View, sentence
from attestmem.console.web.provider import Provider
from attestmem.console.web.sessions import Browser, Credentials, Sessions
from attestmem.ledger.errors import Denied, NotFound, ServiceUnavailable

SESSION_COOKIE, _VISITOR_COOKIE = "attestmem_session", "attestmem_visitor"
SIGN_IN = f"{ROOT}/sign-in"
_OWN_PAGE = re.compile(rf"{ROOT}(/[a-z0-9-]+)*")


def _wanted(request: Request) -> str:
    asked = request.query_params.get("next", "")
    return asked if _OWN_PAGE.fullmatch(asked) else ROOT


def to_sign_in(request: Request) -> Response:
    """A page that was asked for is opened afterwards, unless its address is sealed for another session."""
    path = request.url.path
    comes_back = request.method == "GET" and path != ROOT and "view" not in request.query_params
    return rendering.redirect(
        f"{SIGN_IN}?next={path}" if comes_back and _OWN_PAGE.fullmatch(path) else SIGN_IN
    )


class SignInPages:
    """Before there is a session, a visitor's cookie ties the form and the provider's reply to one browser."""

    def __init__(self, admission: Admission, sessions: Sessions, settings: ServiceSettings) -> None:
        self._admission, self._sessions = admission, sessions
        self._behind_tls = (settings.console_url or "").startswith("https:")

    def form(self, request: Request, form: Form) -> Response:
        browser, wanted = Browser(request.cookies.get(_VISITOR_COOKIE)), _wanted(request)
        if request.method != "POST":
            return self._page(request, browser, wanted)
        try:
            if browser.unwrap("sign-in", form.get("csrf", "")) is None:
                raise Denied("this form has expired, or the browser refuses cookies. Try again")
            return self._admit(request, Credentials(bearer=form.get("token", "").strip()), wanted)
        except (Denied, ServiceUnavailable) as error:
            return self._page(request, browser, wanted, error)

    def depart(self, request: Request, _: Form) -> Response:
        browser = Browser(request.cookies.get(_VISITOR_COOKIE))
        try:
            response = rendering.redirect(self._provider().address(browser, _wanted(request)))
        except ServiceUnavailable as error:
            return self._page(request, browser, _wanted(request), error)
        return self._with_cookie(request, response, _VISITOR_COOKIE, browser)

    def come_back(self, request: Request, _: Form) -> Response:
        browser, reply = Browser(request.cookies.get(_VISITOR_COOKIE)), request.query_params
        try:
            redeemed = self._provider().redeem(browser, reply.get("state", ""), reply.get("code"))
            return self._admit(request, *redeemed)
        except (Denied, ServiceUnavailable) as error:
            return self._page(request, browser, ROOT, error)

    def _provider(self) -> Provider:
        if self._admission.provider is None:
            raise NotFound("this server has no identity provider for the console")
        return self._admission.provider

    def _admit(self, request: Request, credentials: Credentials, wanted: str) -> Response:
        with self._admission.bearing(credentials.bearer) as memory:
            if memory is None:
                raise Denied(
                    "this token is not in force. Check that it is whole, or ask an owner for a new one"
                )
            try:
                standing_of(memory, ANY_ROLE)
            except Denied:
                raise Denied(
                    "the console is for privacy officers, auditors and owners. Ask an owner for a role"
                ) from None
        if former := self._sessions.resume(request.cookies.get(SESSION_COOKIE)):
            former.end()
        session = self._sessions.begin(credentials)
        response = self._with_cookie(request, rendering.redirect(wanted), SESSION_COOKIE, session)
        response.delete_cookie(_VISITOR_COOKIE, ROOT)
        return response

    def _page(
        self,
        request: Request,
        browser: Browser,
        wanted: str,
        error: Denied | ServiceUnavailable | None = None,
    ) -> Response:
        view = View(
            "web/sign_in",
            csrf=browser.wrap("sign-in", True),
            wanted=wanted,
            has_provider=self._admission.provider is not None,
            has_ended=SESSION_COOKIE in request.cookies
            and not self._sessions.resume(request.cookies[SESSION_COOKIE]),
            problem=error and sentence(error),
        )
        status = 200 if error is None else 403 if isinstance(error, Denied) else 503
        return self._with_cookie(request, rendering.page(view, status), _VISITOR_COOKIE, browser)

    def _with_cookie(self, request: Request, response: Response, name: str, browser: Browser) -> Response:
        # The browser's own word for its scheme can only make the cookie stricter, so it needs no trust.
        secure = "https" in (request.url.scheme, request.headers.get("origin", "").partition(":")[0])
        # Lax, since the way back from an identity provider starts at another site.
        response.set_cookie(
            name,
            browser.cookie,
            max_age=math.ceil(self._sessions.longest),
            path=ROOT,
            secure=secure or self._behind_tls,
            httponly=True,
            samesite="lax",
        )
        return response
