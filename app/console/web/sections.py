"""A section is one entry of the menu, with its pages and actions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from attestmem.console.web.context import Context, Done, Download, View
from attestmem.ledger.events.access import Role

Show = Callable[[Context], View | Download | Done]
"""A page whose matter is settled, as after Back, gives `Done` to lead on to the page that says how."""
Act = Callable[[Context], Done]
S = TypeVar("S", bound=Show)


class Page(NamedTuple):
    path: str
    methods: tuple[str, ...]
    show: Show


class Action(NamedTuple):
    """`title` says what is going on, should it take long."""

    path: str
    title: str
    act: Act


@dataclass(eq=False)
class Section:
    """It opens to an owner and to those with one of `roles`. What they may do there is up to `Memory`."""

    title: str
    path: str
    roles: tuple[Role, ...]
    pages: list[Page] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)

    def page(self, path: str = "", methods: tuple[str, ...] = ("GET",)) -> Callable[[S], S]:
        """For what is harmless to repeat."""

        def add(show: S) -> S:
            self.pages.append(Page(self.path + path, methods, show))
            return show

        return add

    def action(self, path: str, title: str) -> Callable[[Act], Act]:
        """For a change. It is made once for each form, and outside the request."""

        def add(act: Act) -> Act:
            self.actions.append(Action(self.path + path, title, act))
            return act

        return add
