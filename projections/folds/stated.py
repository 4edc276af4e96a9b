"""Which subjects each stated end user and purpose was used about, so that it can go with the last of them."""

from sqlalchemy import Column, Table, Text

from attestmem.projections.fold import Projection

PROJECTION = Projection("stated", layout=1)

stated_about = Table(
    "stated_about",
    PROJECTION.metadata,
    Column("handle", Text, primary_key=True),
    Column("subject", Text, primary_key=True, index=True),
)
