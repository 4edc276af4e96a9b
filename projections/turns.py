"""A record's time is logged in milliseconds plus an offset that only the subject's key gives.

So the tables can order a subject's records, and the time itself goes with the subject's erasure.
"""

from attestmem.projections.tables.names import Known

# Offset and time together keep within the 53 bits that canonical JSON holds exactly, for any year to 9999.
TURN_UNIT, _OFFSET_DIGITS = 1_000, 12


def turn_offset(subject: Known, purpose: str = "turn") -> int:
    return int(subject.tag(purpose)[:_OFFSET_DIGITS], 16)
