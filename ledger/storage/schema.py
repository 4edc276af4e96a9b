"""The log's tables, as the latest migration leaves them."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text

REVISION = "0001"

Number = BigInteger().with_variant(Integer, "sqlite")
"""64 bits on both databases. SQLite makes a primary key the row id only if it is declared INTEGER."""

metadata = MetaData()

events = Table(
    "events",
    metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("time", Number, nullable=False),
    Column("type", Text, nullable=False),
    Column("envelope", LargeBinary, nullable=False),
    Column("hash", LargeBinary, nullable=False),
)

bodies = Table(
    "bodies",
    metadata,
    Column("position", Number, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("slot", Number, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

subtrees = Table(
    "subtrees",
    metadata,
    Column("level", Integer, primary_key=True),
    Column("number", Number, primary_key=True),
    Column("hash", LargeBinary, nullable=False),
)
