"""The console's routes, with the bounds on a request's size, time and threads."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from attestmem.config.service import ServiceSettings
from attestmem.console.menu import MENU
from attestmem.console.web import rendering
from attestmem.console.web.admission import Admission, SignedOut
from attestmem.console.web.context import ROOT, Form, View
from attestmem.console.web.dispatch import UNEXPECTED, Dispatcher, log_unexpected
from attestmem.console.web.provider import CALLBACK, Provider
from attestmem.console.web.sessions import Sessions
from attestmem.console.web.sign_in import SignInPages, to_sign_in
from attestmem.ledger.errors import AttestmemError, InvalidInput, NotFound
from attestmem.memory import Memory

access_log = logging.getLogger("attestmem.access")

Handler = Callable[[Request, Form], Response]

_THREADS = 8
_MOST_FIELDS = 5_000
_STATIC = {"console.css": "text/css", "console.js": "text/javascript", "mark.svg": "image/svg+xml"}


def _static(name: str, *_: object) -> Response:
    content = (rendering.FOLDER / "static" / name).read_bytes()
    return Response(content, 200, {**rendering.HEADERS, "cache-control": "max-age=300"}, _STATIC[name])


def _no_such_page(*_: object) -> Response:
    raise NotFound("there is no such page")


def _plain_refusal(status: int, cause: str) -> Response:
    return rendering.page(View("web/refusal", status=status, cause=cause), status, context=None)


class WebConsole:
    """`sign_in` gives the `Memory` of a bearer token's principal for one block, or None."""

    def __init__(
        self, sign_in: Callable[[str], AbstractContextManager[Memory | None]], settings: ServiceSettings
    ) -> None:
        if settings.console_dir is None:
            raise InvalidInput("the console needs console_dir")
        sessions = Sessions(settings.console_dir, settings)
        admission = Admission(sign_in, Provider(settings) if settings.oidc_client_id else None)
        entry, dispatcher = SignInPages(admission, sessions, settings), Dispatcher(admission, sessions, MENU)
        self._settings, self._dispatcher, self._taken = settings, dispatcher, 0
        self._pool = ThreadPoolExecutor(_THREADS, "attestmem-page")
        sections = [section for group in MENU.values() for section in group]
        self.routes = [
            *(self._route(f"/static/{name}", partial(_static, name)) for name in _STATIC),
            self._route("", dispatcher.home),
            self._route("/", dispatcher.home),
            self._route("/sign-in", entry.form, ("GET", "POST")),
            self._route("/sign-in/provider", entry.depart),
            self._route(CALLBACK, entry.come_back),
            self._route("/sign-out", dispatcher.sign_out, ("POST",)),
            self._route("/search", dispatcher.search, ("POST",)),
            self._route("/work/{id}", dispatcher.progress),
            *(
                self._route(page.path, partial(dispatcher.show, section, page), page.methods)
                for section in sections
                for page in section.pages
            ),
            *(
                self._route(action.path, partial(dispatcher.act, section, action), ("POST",))
                for section in sections
                for action in section.actions
            ),
            self._route("/{other:path}", _no_such_page, ("GET", "POST")),
        ]

    def close(self) -> None:
        """Wait for the work that has begun."""
        self._pool.shutdown(cancel_futures=True)
        self._dispatcher.close()

    def _route(self, path: str, handler: Handler, methods: Sequence[str] = ("GET",)) -> Route:
        async def serve(request: Request) -> Response:
            began = time.perf_counter()
            response = await self._serve(handler, request)
            if self._settings.access_log:  # Our own name for the route, never the URL.
                took = (time.perf_counter() - began) * 1e3
                access_log.info("%s %s %d %.1f ms", request.method, ROOT + path, response.status_code, took)
            return response

        return Route(ROOT + path, serve, methods=list(methods))

    async def _serve(self, handler: Handler, request: Request) -> Response:
        settings, body = self._settings, bytearray()
        if self._taken >= _THREADS + settings.max_waiting:
            return _plain_refusal(503, "The console is busy, and nothing was done. Try again in a moment.")
        self._taken += 1
        try:
            async with asyncio.timeout(settings.body_seconds):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > settings.max_body_bytes:
                        return _plain_refusal(413, f"A form may have {settings.max_body_bytes:,} bytes.")
            return await asyncio.wrap_future(self._pool.submit(self._answer, handler, request, bytes(body)))
        except (TimeoutError, ClientDisconnect):
            return _plain_refusal(408, "The form did not arrive whole, and nothing was done. Send it again.")
        finally:
            self._taken -= 1

    def _answer(self, handler: Handler, request: Request, body: bytes) -> Response:
        try:
            form = Form(parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS))
        except ValueError:
            return _plain_refusal(400, f"A form must be UTF-8, and have at most {_MOST_FIELDS:,} fields.")
        try:
            return handler(request, form)
        except SignedOut:
            return to_sign_in(request)
        except AttestmemError as error:
            return self._dispatcher.refusal(request, error)
        except Exception as error:
            log_unexpected(error)
            return _plain_refusal(500, UNEXPECTED)
