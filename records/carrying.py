"""What a quarantine means for the later versions of a record.

A correction states some fields, and copies the others from the version before it. So:

- A version is *tainted* in a field that it copied, if a version in quarantine stated that value and the last
  one outside quarantine to state the field did not. Mended, it has that last value, or none.
- A tainted version is kept out of reads too, as *carried*. What it stated itself still counts: if it is the
  record's latest, the store writes the mended one as a new version, unless that would have no text.
- Such a *restated* version states nothing. It is carried once it is no longer the mended form of the version
  before it, as when the quarantine is lifted.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from attestmem.projections.content import Sealed

_UNSTATED: dict[str, Any] = {"text": "", "heading": None, "metadata": {}, "mentions": (), "occurred_at": None}


class Version(NamedTuple):
    number: int
    content: Sealed
    fields: Sequence[str] | None
    """Those that it states. Where the log does not say, they are those that it set or changed."""
    named: bool
    """Whether an officer put it in quarantine."""


def _values(content: Sealed) -> dict[str, Any]:
    return {name: getattr(content, name) for name in _UNSTATED}


def consequences(history: Sequence[Version]) -> tuple[set[int], Sealed | None]:
    """The numbers of the carried versions, and the version to restate, if any. The oldest comes first."""
    clean, doubtful = dict(_UNSTATED), list[tuple[str, Any]]()
    carried: set[int] = set()
    before = _UNSTATED
    mended = shown = None
    for version in history:
        values, fields = _values(version.content), version.fields
        if fields is None:
            fields = [name for name in values if values[name] != before[name]]
        before = values
        if version.named:
            doubtful += [(name, values[name]) for name in fields]
            continue
        if version.fields != ():
            clean |= {name: values[name] for name in fields}
            tainted = {name: clean[name] for name in values if (name, values[name]) in doubtful}
            mended = version.content.model_copy(update={**tainted, "retry": ()})
        if mended is not None and values == _values(mended):
            shown = values
        else:
            carried.add(version.number)
    return carried, mended if mended and mended.text and shown != _values(mended) else None
