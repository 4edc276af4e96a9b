"""Serving whoever is signed in: pages, searches, actions and their progress."""

import logging
import re
import threading
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from starlette.requests import Request
from starlette.responses import Response

from attestmem.client import protocol
from attestmem.console.web import rendering
from attestmem.console.web.admission import ANY_ROLE, Admission, SignedOut, standing_of
from attestmem.console.web.context import ROOT, Context, Download, Form, View, sentence
from attestmem.console.web.sections import Action, Page, Section
from attestmem.console.web.sessions import Session, Sessions
from attestmem.console.web.sign_in import SESSION_COOKIE, SIGN_IN
from attestmem.console.web.submissions import Outcome, Submission, Workshop
from attestmem.ledger.errors import AttestmemError, Denied, InvalidInput, NotFound, ServiceUnavailable
from attestmem.ledger.events.access import Role
from attestmem.ledger.sealing import new_id

logger = logging.getLogger(__name__)

PATIENCE = 1.0
"""The seconds that a request waits for its page or its action before it shows progress instead."""
UNEXPECTED = "Something went wrong in the server, and its log says where. Check whether the step took effect."
_PAGE_THREADS, _MOST_PAGES = 8, 64
_LONGEST_ADDRESS = 6_000
_NAME = re.compile("[0-9a-f]{32}")


def log_unexpected(error: Exception) -> None:
    """Where it happened, but not its message, which may quote a record."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A page failed with %s:\n%s", type(error).__name__, frames)


class _Asked(NamedTuple):
    """`origin` is the address of the page that was asked for, or of the one whose form was sent."""

    request: Request
    session: Session
    form: Form
    origin: str
    outcome: Outcome | None = None
    """That of the form which led to the page."""

    def form_token(self) -> str:
        return self.session.wrap("form", {"origin": self.origin, "once": new_id()})

    def view(self) -> dict[str, Any]:
        sealed = parse_qs(urlsplit(self.origin).query).get("view")
        view: dict[str, Any] | None = self.session.unwrap("view", sealed[0]) if sealed else {}
        if view is None:
            raise NotFound("this address belongs to another session. Open the page from the menu")
        return view

    def submission(self) -> Submission:
        fields = (part for each in self.form.multi_items() for part in each)
        return Submission(self.session, self.session.name_for(self.request.url.path, *fields))

    def failed(self, problem: str) -> Outcome:
        return Outcome(
            to=self.origin, problem=problem, action=self.request.url.path, typed=self.form.multi_items()
        )


def _onward(submission: Submission, outcome: Outcome) -> Response:
    return rendering.redirect(
        f"{outcome.to}{'&' if '?' in outcome.to else '?'}after={submission.hand_on(outcome)}"
    )


def _kept(asked: _Asked, making: Future[Response]) -> Outcome:
    name = f"{new_id()}.page"
    try:
        asked.session.keep(name, rendering.packed(making.result()))
    except SignedOut:
        return Outcome(to=SIGN_IN)
    except Exception as error:
        log_unexpected(error)
        refusal = rendering.page(View("web/refusal", status=500, cause=UNEXPECTED), 500, context=None)
        asked.session.keep(name, rendering.packed(refusal))
    return Outcome(to=asked.origin, page=name)


class Dispatcher:
    """`menu` has the sections under their headings."""

    def __init__(
        self, admission: Admission, sessions: Sessions, menu: Mapping[str, Sequence[Section]]
    ) -> None:
        self._admission, self._sessions, self._menu = admission, sessions, menu
        self._workshop, self._pages = Workshop(), ThreadPoolExecutor(_PAGE_THREADS, "attestmem-making")
        self._room = threading.BoundedSemaphore(_MOST_PAGES)

    def close(self) -> None:
        self._pages.shutdown()
        self._workshop.close()

    def _asked(self, request: Request, form: Form) -> _Asked:
        """A form's token is sealed for its session, so another site cannot make one."""
        if (session := self._sessions.resume(request.cookies.get(SESSION_COOKIE))) is None:
            raise SignedOut
        if request.method != "POST":
            view = request.query_params.get("view")
            return _Asked(request, session, form, request.url.path + (f"?view={view}" if view else ""))
        if (token := session.unwrap("form", form.get("csrf", ""))) is None:
            raise Denied("this form is not from this session, so nothing was done. Open its page again")
        return _Asked(request, session, form, token["origin"])

    @contextmanager
    def _context(self, asked: _Asked, roles: tuple[Role, ...]) -> Iterator[Context]:
        with self._admission.memory_of(asked.session) as memory:
            standing, path = standing_of(memory, roles), asked.request.path_params
            yield Context(memory, standing, asked.session, path, asked.view(), asked.form)

    def _render(
        self, asked: _Asked, context: Context, section: Section | None, view: View, status: int = 200
    ) -> Response:
        outcome = asked.outcome or Outcome(to=asked.origin)
        return rendering.page(
            view,
            status,
            context=context,
            menu=self._menu,
            section=section,
            here=asked.request.url.path.removeprefix(ROOT),
            csrf=asked.form_token(),
            outcome=outcome,
            retyped=Form(outcome.typed),
            problem=context.problem or outcome.problem,
        )

    def refusal(self, request: Request, error: AttestmemError) -> Response:
        """With the menu, if the visitor can still be admitted."""
        status = protocol.status_of(error)
        view = View("web/refusal", status=status, cause=sentence(error))
        if session := self._sessions.resume(request.cookies.get(SESSION_COOKIE)):
            asked = _Asked(request, session, Form(), ROOT)
            with suppress(AttestmemError, SignedOut), self._context(asked, ANY_ROLE) as context:
                return self._render(asked, context, None, view, status)
            return rendering.page(view, status, context=None, csrf=asked.form_token())
        return rendering.page(view, status, context=None)

    def home(self, request: Request, form: Form) -> Response:
        with self._context(self._asked(request, form), ANY_ROLE) as context:
            sections = (each for group in self._menu.values() for each in group)
            return rendering.redirect(ROOT + next(s.path for s in sections if context.standing.has(*s.roles)))

    def _make(self, section: Section, page: Page, asked: _Asked) -> Response:
        try:
            with self._context(asked, section.roles) as context:
                shown = page.show(context)
                if isinstance(shown, Download):
                    return rendering.attachment(shown)
                if isinstance(shown, View):
                    return self._render(asked, context, section, shown)
            # A form's own message is worth more than being told that its page is gone.
            outcome = (asked.outcome or Outcome(to="", message=shown.message)).model_copy(
                update={"to": shown.to}
            )
        except AttestmemError as error:
            if asked.request.method != "POST" or isinstance(error, Denied):
                return self.refusal(asked.request, error)
            outcome = asked.failed(sentence(error))
        return _onward(Submission(asked.session, new_id()), outcome)

    def show(self, section: Section, page: Page, request: Request, form: Form) -> Response:
        """A page that takes long is made on while its progress is shown, and then handed over once."""
        asked, after = self._asked(request, form), request.query_params.get("after", "")
        outcome = Submission(asked.session, after).take() if _NAME.fullmatch(after) else None
        if outcome and outcome.page and (kept := asked.session.take(outcome.page)):
            with self._context(asked, section.roles):
                return rendering.unpacked(kept)
        if not self._room.acquire(blocking=False):
            raise ServiceUnavailable("the console is busy making other pages. Try again in a moment")
        making = self._pages.submit(self._make, section, page, asked._replace(outcome=outcome))
        making.add_done_callback(lambda _: self._room.release())
        with suppress(TimeoutError):
            return making.result(PATIENCE)
        submission = Submission(asked.session, new_id())
        self._workshop.follow(submission, section.title, asked.origin, making, partial(_kept, asked))
        return rendering.redirect(f"{ROOT}/work/{submission.name}")

    def search(self, request: Request, form: Form) -> Response:
        """What is searched for arrives in a body, and goes back to its page sealed."""
        asked = self._asked(request, form)
        typed = {name: text.strip() for name, text in form.items() if name not in ("csrf", "keep", "cursor")}
        kept = {name: value for name, value in asked.view().items() if name in form.getlist("keep")}
        with self._context(asked, ANY_ROLE) as context:
            address = context.link(urlsplit(asked.origin).path.removeprefix(ROOT), **(typed | kept))
        if len(address) > _LONGEST_ADDRESS:
            raise InvalidInput("that is too long to search for. Go back and shorten it")
        return rendering.redirect(address)

    def act(self, section: Section, action: Action, request: Request, form: Form) -> Response:
        def work() -> Outcome:
            try:
                with self._context(asked, section.roles) as context:
                    done = action.act(context)
                return Outcome(
                    to=done.to or asked.origin, message=done.message, secret=done.secret, problem=done.warning
                )
            except SignedOut:
                return Outcome(to=SIGN_IN)
            except AttestmemError as error:
                return asked.failed(sentence(error))
            except Exception as error:
                log_unexpected(error)
                return asked.failed(UNEXPECTED)

        asked = self._asked(request, form)
        with self._context(asked, section.roles):
            submission = asked.submission()
        self._workshop.start(submission, action.title, asked.origin, work)
        if outcome := submission.outcome(PATIENCE):
            return _onward(submission, outcome)
        return rendering.redirect(f"{ROOT}/work/{submission.name}")

    def progress(self, request: Request, form: Form) -> Response:
        asked, name = self._asked(request, form), request.path_params["id"]
        submission = Submission(asked.session, name)
        if not _NAME.fullmatch(name) or (mark := submission.mark()) is None:
            raise NotFound("this session began no such work")
        if outcome := submission.outcome():
            return _onward(submission, outcome)
        with self._context(asked, ANY_ROLE) as context:
            view = View("web/progress", mark=mark, seconds=round(time.time() - mark.began))
            return self._render(asked, context, None, view)

    def sign_out(self, request: Request, form: Form) -> Response:
        self._asked(request, form).session.end()
        response = rendering.redirect(SIGN_IN)
        response.delete_cookie(SESSION_COOKIE, ROOT)
        return response
