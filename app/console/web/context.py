"""What a page is given, and what it gives back."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pydantic_core import from_json, to_json
from starlette.datastructures import ImmutableMultiDict

from attestmem.console.web.admission import Standing
from attestmem.console.web.sessions import Session
from attestmem.ledger.errors import AttestmemError, InvalidInput, NotFound
from attestmem.ledger.sealing import new_id
from attestmem.memory import Memory
from attestmem.records.pages import Page

ROOT = "/console"
PAGE_SIZE = 25

# What the forms call the arguments that an error may name.
_LABELS = {
    "received_on": "Received on",
    "expires_at": "Ends on",
    "review_on": "Review on",
    "occurred_at": "Occurred on",
    "since": "From",
    "until": "Through",
}
_ARGUMENT = re.compile(rf"(?:^|(?<=; ))(?:{'|'.join(_LABELS)})\b|(?<=before )until$")
_KEPT = re.compile(r"[0-9a-f]{32}\.value")

T = TypeVar("T")
Form = ImmutableMultiDict[str, str]


class View:
    """A template, by its folder and its name, and its values."""

    def __init__(self, template: str, /, **values: object) -> None:
        self.template, self.values = template, values


class Download(NamedTuple):
    name: str
    media_type: str
    content: bytes


class Done(NamedTuple):
    """What an action says, on the page `to` or else on the one it came from. A `secret` is shown once."""

    message: str | None = None
    to: str | None = None
    secret: str | None = None
    warning: str | None = None
    """Shown as a problem is, where the action was done but is probably not what was meant."""


def sentence(error: AttestmemError) -> str:
    text = _ARGUMENT.sub(lambda found: f"“{_LABELS[found[0]]}”", str(error))
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def fingerprint(*shown: object) -> str:
    """A confirmation brings this back, to say which preview it confirms."""
    return hashlib.sha256(to_json(shown)).hexdigest()


@dataclass
class Context:
    """`view` is what the page's address has sealed in it. An action gets that of the page with its form."""

    memory: Memory
    standing: Standing
    session: Session
    path: Mapping[str, str]
    view: Mapping[str, Any]
    form: Form = field(default_factory=Form)
    problem: str | None = None

    @property
    def id(self) -> str:
        return self.path["id"]

    @property
    def paging(self) -> dict[str, Any]:
        return {"cursor": self.view.get("cursor"), "limit": PAGE_SIZE}

    def paged(self, items: Sequence[T], size: int = PAGE_SIZE) -> Page[T]:
        """One page of what a call gives all at once."""
        start = int(self.view.get("cursor", 0))
        end = start + size
        following = str(end) if end < len(items) else None
        return Page.model_construct(items=tuple(items[start:end]), next_cursor=following)

    def link(self, path: str, /, **view: object) -> str:
        """A page's address, in which names and filters are sealed."""
        given = {name: value for name, value in view.items() if value}
        return f"{ROOT}{path}?view={self.session.wrap('view', given)}" if given else f"{ROOT}{path}"

    def remember(self, value: object) -> str:
        """Keep what is too long for an address. Gives the name by which a view refers to it."""
        self.session.keep(name := f"{new_id()}.value", to_json(value))
        return name

    def remembered(self, field: str) -> Any:
        kept = self.session.kept(self.view[field]) if _KEPT.fullmatch(self.view.get(field, "")) else None
        return kept and from_json(kept)

    def chosen(self, name: str) -> Any:
        """A value of the view without which there is no page."""
        if name not in self.view:
            raise NotFound("this address is incomplete. Open the page from its list")
        return self.view[name]

    def typed(self, name: str) -> Any:
        """A field's text, or None if it is blank. The call that takes it checks it."""
        return self.form.get(name, "").replace("\r\n", "\n").strip() or None

    def required(self, name: str) -> Any:
        if (text := self.typed(name)) is None:
            raise InvalidInput(f"fill in the {name.replace('_', ' ')}")
        return text

    def number(self, name: str) -> Any:
        text = self.typed(name)
        if text is not None and not (text.isdecimal() and len(text) < 10):
            raise InvalidInput(f"{name.replace('_', ' ')} must be a whole number")
        return text and int(text)

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in (self.typed(name) or "").splitlines() if line.strip()]

    def attempt(self, call: Callable[[], T]) -> T | None:
        """If what was searched for is refused, the page says why and keeps its fields."""
        try:
            return call()
        except (InvalidInput, NotFound) as error:
            self.problem = sentence(error)
            return None

    def require_seen(self, current: str) -> None:
        if self.typed("seen") != current:
            raise InvalidInput(
                "what this would affect has changed since the preview, so nothing was done. Check it again"
            )
        self.confirmed()

    def confirmed(self) -> str:
        """The digest of the preview that was confirmed, for the call itself to compare under its lock."""
        if self.typed("confirmed") is None:
            raise InvalidInput("tick the box to confirm that this cannot be undone")
        return str(self.typed("seen") or "none")
