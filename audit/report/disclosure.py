"""What a bundle discloses of the log, and the line that it writes for each event.

Every envelope is there, from position 0, so that nothing can be left out unnoticed and any earlier
checkpoint can be compared. Facts are there only where the report needs them.
"""

import re

from attestmem.audit.report.statement import LAYOUT
from attestmem.ledger.envelope import Envelope, commit_to
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events.log import SIGNING_EVENTS, KeysRetired
from attestmem.ledger.events.oversight import RegisterSet
from attestmem.ledger.log import OpenedEvent

MAX_LINE = 64 * 2**20
_MAX_ENVELOPE = 4096

_ALWAYS = frozenset(kind.__name__ for kind in (*SIGNING_EVENTS, KeysRetired, RegisterSet))
_STANDING = frozenset(
    {
        *("AccessGranted", "AccessRevoked", "RoleAssigned", "RoleRemoved", "HoldPlaced", "HoldReleased"),
        *("SubjectRestricted", "RestrictionLifted"),
        *("ErasureRequested", "ErasureResumed", "ErasureCertified"),
        *("CalibrationSet", "RetentionPolicySet", "VersionsQuarantined", "QuarantineLifted"),
        *("RequestReceived", "RequestExtended", "RequestExported", "RequestActedOn", "RequestDeferred"),
        *("RequestCompleted", "RequestRefused", "SubjectExcluded", "SweepCompleted"),
    }
)
"""These begin or end something that may still stand in a later period.

A released layout's set is part of what its reports sign, so it never changes.
"""
_STANDING_SINCE_LAYOUT_2 = _STANDING | {
    *("TokenIssued", "TokenRevoked", "RecordsWithdrawn"),
    *("NoticeIssued", "NoticeClosed", "DestructionListed", "MinimumOverridden"),
}

_OPEN, _FACTS, _SALT = b'{"envelope":', b',"facts":{', b',"salt":"'
_TAIL = re.compile(rb'([0-9a-f]{32})"\}\n')


def needs_facts(envelope: Envelope, period: range, layout: int = LAYOUT) -> bool:
    """Besides these, a bundle discloses each later `CauseAttributed` that is about a read of the period."""
    if envelope.time in period or envelope.type in _ALWAYS:
        return True
    standing = _STANDING if layout == 1 else _STANDING_SINCE_LAYOUT_2
    return envelope.time < period.start and envelope.type in standing


def line(event: OpenedEvent, *, with_facts: bool) -> bytes:
    """One JSON object, which holds the envelope and the facts byte for byte as they were hashed."""
    if not (with_facts and event.facts):
        return b"%s%s}\n" % (_OPEN, event.leaf)
    return b'%s%s,"facts":%s%s%s"}\n' % (_OPEN, event.leaf, event.facts, _SALT, event.salt.hex().encode())


def parse(text: bytes, position: int) -> OpenedEvent:
    """The event that should stand at `position`. A line has only one spelling."""
    if len(text) >= MAX_LINE:
        raise IntegrityError(
            f"the line of event {position} is past the limit of {MAX_LINE:,} bytes", position
        )
    leaf, has_facts, rest = text.removeprefix(_OPEN).partition(_FACTS)
    facts, salt = b"", b""
    if has_facts:
        facts, _, tail = (b"{" + rest).rpartition(_SALT)
        salt = bytes.fromhex(found[1].decode()) if (found := _TAIL.fullmatch(tail)) else b""
    else:
        leaf = leaf[:-2]
    if len(leaf) <= _MAX_ENVELOPE:
        event = OpenedEvent(leaf, Envelope.decode(leaf, position), salt, facts)
        if line(event, with_facts=True) == text:
            if facts and commit_to(salt, facts) != event.envelope.facts:
                raise IntegrityError(f"the facts of event {position} do not match its envelope", position)
            return event
    raise IntegrityError(f"the line of event {position} is malformed", position)
