"""Every projection, in the order in which an event is folded into them."""

from attestmem.projections.tables import (
    access,
    erasures,
    names,
    noted,
    notices,
    people,
    quarantine,
    reads,
    record_tables,
    records,  # noqa: F401 (it says how events change those tables)
    requests,
    schedules,
    stated,
    tokens,
)

PROJECTIONS = (
    names.PROJECTION,
    schedules.PROJECTION,
    record_tables.PROJECTION,
    access.PROJECTION,
    erasures.PROJECTION,
    reads.PROJECTION,
    requests.PROJECTION,
    tokens.PROJECTION,
    quarantine.PROJECTION,
    stated.PROJECTION,
    people.PROJECTION,
    notices.PROJECTION,
    noted.PROJECTION,
)
