"""A passage of evidence, and what it holds by the letter."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from attestmem.inputs.words import words
from attestmem.models.wording import questions_in, word_passage
from attestmem.projections.index.terms import terms
from attestmem.recall.answers.months import months_named
from attestmem.recall.answers.quantities import Amount, Clock, amounts, clocks, ordinals
from attestmem.recall.gate.text.dates import Period, periods, written_dates
from attestmem.recall.gate.text.tokens import Text

State = Literal["current", "past", "outdated", "newer"]
"""A `past` record had been replaced when it was given, so the caller asked what used to hold.

A `newer` one has replaced a piece of evidence since. It was never given, so it supports nothing by itself.
"""
_RANGE_OPENS = re.compile(r"\b(\d\d?)(?:st|nd|rd|th|\.)? ?(?:[-–]|[^\W\d]{1,7} )\s?$")


@dataclass(frozen=True, eq=False)
class Source:
    """`order` sorts the newest last. `labels` are its subject's names, and `previous` the turn before."""

    record: str
    text: str
    vector: NDArray[np.float32]
    order: tuple[datetime, int]
    day: date | None = None
    subject: str = ""
    labels: tuple[str, ...] = ()
    speaker: str | None = None
    key: str | None = None
    heading: str | None = None
    previous: str | None = None
    origin: str | None = None
    state: State = "current"
    replaced_by: tuple[str, ...] = ()

    def worded(self, *, bare: bool = False, named: bool = False, dated: bool = False) -> str:
        """For a model. A `bare` one has only the questions of the turn before."""
        about = [
            (self.labels or [""])[-1] * named,
            f"{self.day:%d %B %Y}".lstrip("0") if dated and self.day else "",
        ]
        return word_passage(
            self.text,
            label=self.speaker or self.key,
            previous=questions_in(self.previous) if bare else self.previous,
            heading=", ".join(filter(None, (*about, self.heading))),
        ).text

    @cached_property
    def said(self) -> Text:
        """Its words, and a question that it answers. A value in the turn before may be what it corrects."""
        return Text.of(
            "\n".join(filter(None, (self.heading, self.key, questions_in(self.previous), self.text)))
        )

    @cached_property
    def shown(self) -> str:
        """All in which a name may stand."""
        return "\n".join(filter(None, (self.worded(), self.speaker, self.key, self.origin)))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(words(self.shown))

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.said.written, self.said.language) + terms(self.speaker or ""))

    @cached_property
    def clocks(self) -> list[Clock]:
        return list(clocks(self.said))

    @cached_property
    def amounts(self) -> list[Amount]:
        return list(amounts(self.said))

    @cached_property
    def implied(self) -> set[Decimal]:
        """The numbers of its times of day and its ordinals."""
        return ordinals(self.said).union(*(each.numbers for each in self.clocks))

    @cached_property
    def dates(self) -> list[Period]:
        """The days, months and years that it names, and those that it counts from its own day."""
        found = [*written_dates(self.said), *months_named(self.said, short=True)]
        for each in list(found):
            # The first day of "7 to 14 May".
            if opens := _RANGE_OPENS.search(self.said.written[max(0, each.start - 16) : each.start]):
                with suppress(ValueError):
                    day = each.first.replace(day=int(opens[1]))
                    found.append(Period(each.start, each.end, day, day, each.yearless))
            if 0 < (each.last - each.first).days < 27:
                found += [
                    Period(each.start, each.end, day, day, each.yearless) for day in (each.first, each.last)
                ]
        found += [each for each in periods(self.said, self.day) if each not in periods(self.said, None)]
        return [
            each.near(self.day) if self.day else each
            for each in found
            if date.min < each.first and each.last < date.max
        ]
