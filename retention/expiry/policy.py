"""A retention policy as its author writes it."""

import re
import tomllib
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from attestmem.ledger.durations import FOREVER, MaxAge, MinKeep, Period, limit, seconds
from attestmem.ledger.errors import InvalidInput
from attestmem.projections.arguments import MAX_LINKS, Name, describe

_STRING_OR_DEBRIS = re.compile(
    r"""("(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?)|^```\w*$|[\u00a0\u202f\ufeff\x1a]""", re.M
)


def _tidied(text: str) -> str:
    """Without what pasting from a page leaves outside the strings: code fences and no-break spaces."""
    return _STRING_OR_DEBRIS.sub(lambda found: found[1] or " ", text)


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _is_a_table(cls, value: object) -> object:
        if not isinstance(value, dict | cls):
            raise ValueError('must be a table, with keys such as max_age = "30 days"')
        return value


class Ages(_Table):
    max_age: MaxAge = FOREVER
    min_keep: MinKeep = "0 days"


class ScopeAges(_Table):
    """What is left out is taken from `content`."""

    max_age: MaxAge | None = None
    min_keep: MinKeep | None = None


class QueryAges(_Table):
    max_age: Period = "30 days"


class TombstoneAges(_Table):
    max_age: Period = "365 days"


class AuditAges(Ages):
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
        return self.content.model_copy(update=own.model_dump(exclude_none=True) if own else {})

    @model_validator(mode="after")
    def _keeps_its_minimums(self) -> Self:
        tables = {table_name(scope): self.ages(scope) for scope in (None, *self.scopes)}
        for table, ages in {**tables, "[audit]": self.audit}.items():
            if cuts_short(ages.max_age, ages.min_keep):
                raise ValueError(
                    f"in {table}, max_age ({ages.max_age}) is shorter than min_keep ({ages.min_keep}); "
                    "set both in that table"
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
        tables |= {f"scopes.{_quoted(scope)}": ages for scope, ages in fields.pop("scopes").items()}
        for table, ages in (tables | fields).items():
            lines += ["", f"[{table}]", *(f'{name} = "{value}"' for name, value in ages.items())]
        return "\n".join(lines)


def _quoted(key: str) -> str:
    plain = (each if each.isprintable() and each not in '"\\' else f"\\U{ord(each):08x}" for each in key)
    return f'"{"".join(plain)}"'
