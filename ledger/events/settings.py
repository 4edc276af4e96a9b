"""Versioned settings. The latest event of each kind is in force."""

from attestmem.ledger.events.base import Event, Facts


class _Setting(Event):
    governs = True
    by: str
    version: int


class EmbedderSet(_Setting):
    """Every current vector now comes from this model."""

    after_restore = "lost"
    embedder: str


class CalibrationSet(_Setting):
    after_restore = "repeated"
    profile: str
    calibration: str
    """As JSON text, since facts hold no floats."""


class FactRulesSet(_Setting):
    """Part `document`, under the store's key."""

    after_restore = "repeated"


class Rule(Facts):
    length: str
    """A number and a unit, as `durations.spell` writes them."""
    start: str
    """`logged`, `occurred`, `last_record` or `event:CODE`."""
    minimum: bool
    """Whether the record must be kept for this long, and not only may be."""


class Schedule(Facts):
    """Rules that count on the calendar. The one that ends last decides."""

    rules: tuple[Rule, ...]
    forever: bool = False
    """Nothing falls due, and the rules are only minimums."""
    year_end: bool = False
    review: bool = False


class RetentionPolicySet(_Setting):
    """Part `document`, under the store's key. Ages are in seconds, and None means no limit."""

    # Were an older, stricter policy to come back with a backup, the next sweep would erase by it.
    after_restore = "repeated"
    max_age: int | None = None
    scope_max_age: dict[str, int | None] = {}  # noqa: RUF012
    """By scope handle, in place of `max_age`."""
    min_keep: int = 0
    scope_min_keep: dict[str, int] = {}  # noqa: RUF012
    tombstone_age: int = 365 * 86_400
    query_age: int = 30 * 86_400
    audit_age: int | None = None
    schedule: Schedule | None = None
    """Where there is a schedule it decides, and the ages beside it only give its lengths."""
    scope_schedule: dict[str, Schedule] = {}  # noqa: RUF012

    @property
    def has_schedules(self) -> bool:
        return bool(self.schedule or self.scope_schedule)

    def schedule_of(self, scope: str) -> Schedule | None:
        return self.scope_schedule.get(scope) if scope in self.scope_max_age else self.schedule
