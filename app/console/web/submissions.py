"""Doing a form's work once, however often and to whichever process it is sent.

A submission is named by its form's token and its fields. The first to arrive leaves a mark, and holds a lock
while it works. A mark with neither an outcome nor a lock shows that its process died. The work is then not
repeated, since it may have taken effect.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel
from pydantic_core import to_json

from attestmem.console.web.sessions import Session
from attestmem.ledger.sealing import new_id

T = TypeVar("T")

_THREADS = 8
_SECONDS_TO_REPEAT = 60
_INTERRUPTED = "The server stopped during this step. Check whether it took effect before you try it again."


class Outcome(BaseModel):
    """The page to show next, and what it says once. After a `problem`, `typed` refills the form `action`."""

    to: str
    message: str | None = None
    secret: str | None = None
    problem: str | None = None
    action: str | None = None
    typed: list[tuple[str, str]] = []
    page: str | None = None
    """The name under which the session keeps a page that took long to make."""
    first_given: float | None = None


class Mark(BaseModel):
    """`back` is the page that had the form."""

    title: str
    back: str
    began: float


class Submission:
    def __init__(self, session: Session, name: str) -> None:
        self._session, self.name = session, name

    def lock(self) -> BaseFileLock:
        return FileLock(self._session.folder / f"{self.name}.lock", timeout=0, thread_local=False)

    def mark(self) -> Mark | None:
        kept = self._session.kept(f"{self.name}.mark")
        return Mark.model_validate_json(kept) if kept else None

    def begin(self, title: str, back: str) -> None:
        self._session.keep(f"{self.name}.mark", to_json(Mark(title=title, back=back, began=time.time())))

    def finish(self, outcome: Outcome) -> None:
        self._session.keep(f"{self.name}.outcome", to_json(outcome))

    def _recorded(self) -> Outcome | None:
        kept = self._session.kept(f"{self.name}.outcome")
        return Outcome.model_validate_json(kept) if kept else None

    def outcome(self, seconds: float = 0) -> Outcome | None:
        """None if the work goes on for longer than that."""
        deadline = time.monotonic() + seconds
        while (outcome := self._recorded()) is None:
            if mark := self.mark():
                with suppress(Timeout), self.lock():
                    if self._recorded() is None:
                        self.finish(Outcome(to=mark.back, problem=_INTERRUPTED))
                    return self._recorded()
            if time.monotonic() >= deadline:
                break
            time.sleep(0.02)
        return outcome

    def hand_on(self, outcome: Outcome) -> str:
        """A name under which `take` gives the outcome once.

        Each request gets its own, since after a double click the browser shows only the second one's answer.
        """
        if outcome.first_given is None:
            self.finish(outcome.model_copy(update={"first_given": time.time()}))
        elif time.time() > outcome.first_given + _SECONDS_TO_REPEAT:
            self.finish(outcome := Outcome(to=outcome.to))
        copy = Submission(self._session, new_id())
        copy.finish(outcome)
        return copy.name

    def take(self) -> Outcome | None:
        kept = self._session.take(f"{self.name}.outcome")
        return Outcome.model_validate_json(kept) if kept else None


class Workshop:
    """The threads in which work goes on after its request has been answered."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "attestmem-console")

    def start(self, submission: Submission, title: str, back: str, work: Callable[[], Outcome]) -> None:
        """It does nothing if the submission was started before."""
        lock = submission.lock()

        def run() -> None:
            try:
                submission.finish(work())
            finally:
                lock.release()

        with suppress(Timeout), lock:
            if submission.mark() is None:
                submission.begin(title, back)
                lock.acquire()  # A second time, for the thread.
                self._pool.submit(run)

    def follow(
        self,
        submission: Submission,
        title: str,
        back: str,
        work: Future[T],
        end: Callable[[Future[T]], Outcome],
    ) -> None:
        """For work that is running elsewhere already."""

        def finish(done: Future[T]) -> None:
            try:
                submission.finish(end(done))
            finally:
                lock.release()

        (lock := submission.lock()).acquire()
        submission.begin(title, back)
        work.add_done_callback(finish)

    def close(self) -> None:
        self._pool.shutdown()
