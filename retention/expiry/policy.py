"""A retention policy as its author writes it."""

import re
import tomllib
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from attestmem.access.schedules.dated_events import event_code
from attestmem.access.schedules.deadline import EVENT
from attestmem.inputs.arguments import MAX_LINKS, Name, Note, describe
from attestmem.ledger.durations import FOREVER, MaxAge, MinKeep, Period, limit, seconds
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.settings import Rule, Schedule
from attestmem.ledger.frozen import Frozen

_STRING_OR_DEBRIS = re.compile(
    r"""("(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?)|^```\w*$|[\u00a0\u202f\ufeff\x1a]""", re.M
)


def _tidied(text: str) -> str:
    """Without what pasting from a page leaves outside the strings: code fences and no-break spaces."""
    return _STRING_OR_DEBRIS.sub(lambda found: found[1] or " ", text)


class _Table(Frozen, extra="forbid", hide_input_in_errors=True, defer_build=True, serialize_by_alias=True):
    @model_validator(mode="before")
    @classmethod
    def _is_a_table(cls, value: object) -> object:
        if not isinstance(value, dict | cls):
            raise ValueError('must be a table, with keys such as max_age = "30 days"')
        return value


def _read_start(value: str) -> str:
    if value.startswith(EVENT):
        return EVENT + event_code(value.removeprefix(EVENT).strip())
    if value not in ("logged", "occurred", "last_record"):
        raise ValueError('must be "logged", "occurred", "last_record" or "event:NAME"')
    return value


def _unless_set(alias: str | None = None) -> Any:
    return Field(default=None, alias=alias, exclude_if=lambda value: value is None)


Start = Annotated[str, AfterValidator(_read_start)]


class KeepRule(_Table):
    """Keep a record `for` a length of time `from` a start. Without a start, that of the table counts."""

    length: Period = Field(alias="for")
    start: Start | None = _unless_set("from")


class _Calendar(_Table):
    """The keys that make a table a schedule, which counts on the calendar."""

    keep: Annotated[tuple[KeepRule, ...], Field(min_length=1, max_length=16)] | None = _unless_set()
    start: Start | None = _unless_set("from")
    round: Literal["year_end"] | None = _unless_set()
    review: Annotated[bool, Field(strict=True)] | None = _unless_set()
    authority: Note | None = _unless_set()

    @field_validator("keep", mode="before")
    @classmethod
    def _as_rules(cls, value: object) -> object:
        """One rule needs no list around it, and a length alone no table."""
        rules = [value] if isinstance(value, dict | str) else value
        if not isinstance(rules, list | tuple):
            return rules
        return [{"for": each} if isinstance(each, str) else each for each in rules]


class Ages(_Calendar):
    """With `keep`, a `max_age` of "forever" is no rule."""

    max_age: MaxAge = FOREVER
    min_keep: MinKeep = "0 days"

    @property
    def longest(self) -> str:
        """The longest of the lengths after which a record falls due."""
        lengths = [rule.length for rule in self.keep or ()] + [self.max_age] * (self.max_age != FOREVER)
        return max(lengths, key=seconds, default=FOREVER)

    def schedule(self) -> Schedule | None:
        if all(getattr(self, key) is None for key in _Calendar.model_fields):
            return None
        start = self.start or "logged"
        rules = [
            Rule(length=each.length, start=each.start or start, minimum=True) for each in self.keep or ()
        ]
        if self.max_age != FOREVER:
            rules.append(Rule(length=self.max_age, start=start, minimum=False))
        forever = not rules
        if seconds(self.min_keep):
            rules.append(Rule(length=self.min_keep, start=start, minimum=True))
        return Schedule(
            rules=tuple(rules), forever=forever, year_end=bool(self.round), review=bool(self.review)
        )


class ScopeAges(_Calendar):
    """What is left out is taken from `content`. `keep` and `max_age` are taken together or not at all."""

    max_age: MaxAge | None = None
    min_keep: MinKeep | None = None


class QueryAges(_Table):
    """How long kept queries are kept."""

    max_age: Period = "30 days"


class TombstoneAges(_Table):
    """How long tombstones are kept."""

    max_age: Period = "365 days"


class AuditAges(_Table):
    """How long the facts of reads are kept."""

    max_age: MaxAge = FOREVER
    min_keep: MinKeep = "6 months"


def cuts_short(max_age: str, min_keep: str) -> bool:
    most = limit(max_age)
    return most is not None and most < seconds(min_keep)


def table_name(scope: str | None) -> str:
    return "[content]" if scope is None else f"[scopes.{scope}]"


class Policy(_Table):
    """How long each kind of data is kept. With no arguments, content and audit facts never expire."""

    sweep_every: Period = "1 hour"
    content: Ages = Field(default_factory=Ages)
    scopes: Annotated[dict[Name, ScopeAges], Field(max_length=MAX_LINKS)] = Field(default_factory=dict)
    queries: QueryAges = Field(default_factory=QueryAges)
    tombstones: TombstoneAges = Field(default_factory=TombstoneAges)
    audit: AuditAges = Field(default_factory=AuditAges)

    def ages(self, scope: str | None) -> Ages:
        """The ages of a scope's records. None stands for every scope that has no table."""
        own = None if scope is None else self.scopes.get(scope)
        given = {key: value for key, value in own or () if value is not None}
        if given.keys() & {"keep", "max_age"}:
            given = {"keep": None, "max_age": FOREVER} | given
        return self.content.model_copy(update=given)

    def events(self) -> set[str]:
        """The events that rules count from."""
        schedules = filter(None, (self.ages(scope).schedule() for scope in (None, *self.scopes)))
        starts = {rule.start for schedule in schedules for rule in schedule.rules}
        return {start.removeprefix(EVENT) for start in starts if start.startswith(EVENT)}

    @model_validator(mode="after")
    def _keeps_its_minimums(self) -> Self:
        tables = {table_name(scope): self.ages(scope) for scope in (None, *self.scopes)}
        lengths = {table: (ages.longest, ages.min_keep) for table, ages in tables.items()}
        for table, (most, least) in {**lengths, "[audit]": (self.audit.max_age, self.audit.min_keep)}.items():
            if cuts_short(most, least):
                raise ValueError(
                    f"in {table}, max_age ({most}) is shorter than min_keep ({least}); set both in that table"
                )
        return self

    @classmethod
    def from_toml(cls, text: str) -> Self:
        try:
            document = tomllib.loads(_tidied(text))
        except (ValueError, RecursionError) as error:
            curly = any(quote in text for quote in "\u201c\u201d\u2018\u2019")
            hint = ". It has curly quotes; use straight ones" if curly else ""
            raise InvalidInput(f"the policy is not valid TOML: {error}{hint}") from None
        if not document:
            raise InvalidInput(
                'the policy is empty. To keep everything, set max_age = "forever" in [content]'
            )
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise InvalidInput(f"in the policy, {describe(error).removeprefix('in ')}") from None

    def to_toml(self) -> str:
        fields = self.model_dump(exclude_none=True)
        lines = [f'sweep_every = "{fields.pop("sweep_every")}"']
        tables: dict[str, Any] = {"content": fields.pop("content")}
        tables |= {f"scopes.{_toml(scope)}": ages for scope, ages in fields.pop("scopes").items()}
        for table, ages in (tables | fields).items():
            lines += ["", f"[{table}]", *(f"{name} = {_toml(value)}" for name, value in ages.items())]
        return "\n".join(lines)


def _toml(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(each)}' for key, each in value.items())} }}"
    if not isinstance(value, str):
        return f"[{', '.join(map(_toml, value))}]"
    plain = (each if each.isprintable() and each not in '"\\' else f"\\U{ord(each):08x}" for each in value)
    return f'"{"".join(plain)}"'
