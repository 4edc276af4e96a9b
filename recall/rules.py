"""Rules for kinds of fact: which source wins a disagreement, and how long a value stays fresh."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from attestmem.access.lineage import Record
from attestmem.inputs.arguments import Name, Names, describe
from attestmem.ledger import durations
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.settings import FactRulesSet
from attestmem.ledger.files.vault import STORE_KEY
from attestmem.ledger.log import END, Part
from attestmem.projections.session import Reading, Writing

_ISO_DURATION = TypeAdapter(timedelta)


def _read_duration(value: object) -> timedelta:
    """A bare number is refused: whoever writes 90 may mean days, and would get seconds."""
    if isinstance(value, timedelta):
        return value
    if isinstance(value, str):
        with suppress(ValueError):
            if value.strip().upper().startswith("P"):
                return _ISO_DURATION.validate_python(value.strip().upper())
            return timedelta(seconds=durations.seconds(durations.spell(value)))
    raise ValueError('must be a number with its unit, in quotes, such as "90 days", "12 hours" or "P90D"')


class FactRule(BaseModel):
    """It covers records with this `key`, or one that starts with it and a dot, in this `scope`.

    `precedence` lists sources, the one that wins first.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    key: Name | None = None
    scope: Name | None = None
    precedence: Names = ()
    fresh_for: Annotated[timedelta, Field(gt=timedelta(0)), BeforeValidator(_read_duration)] | None = None

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InvalidInput(describe(error)) from None

    # Else Pydantic would call it for a rule inside another model too, and lose the place of the fault.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if not self.precedence and self.fresh_for is None:
            raise ValueError("needs a precedence or a fresh_for")
        return self

    def covers(self, record: Record) -> bool:
        by_key = self.key is None or f"{record.key or ''}.".startswith(f"{self.key}.")
        return by_key and self.scope in (None, record.scope)


class FactRules(BaseModel):
    """The first rule that covers a record and sets the field decides. Version 0 has no rules."""

    model_config = ConfigDict(frozen=True)

    version: int = 0
    rules: tuple[FactRule, ...] = ()

    def _covering(self, record: Record) -> Iterator[FactRule]:
        return (rule for rule in self.rules if rule.covers(record))

    def precedence(self, record: Record) -> tuple[str, ...]:
        return next((rule.precedence for rule in self._covering(record) if rule.precedence), ())

    def fresh_for(self, record: Record) -> timedelta | None:
        return next((rule.fresh_for for rule in self._covering(record) if rule.fresh_for), None)


def rules_in_force(reading: Reading, at: int = END) -> FactRules:
    def load() -> FactRules:
        entry = reading.ledger.latest(reading.connection, FactRulesSet, at)
        document = entry and reading.ledger.text(reading.connection, entry.position, "document")
        return FactRules.model_validate_json(document) if document else FactRules()

    return reading.cached("rules", load) if at == END else load()


def set_rules(writing: Writing, by: str, rules: Sequence[FactRule]) -> FactRules:
    changed = FactRules(version=rules_in_force(writing).version + 1, rules=tuple(rules))
    document = Part(STORE_KEY, changed.model_dump_json().encode())
    writing.append(FactRulesSet(by=by, version=changed.version), document=document)
    return changed
