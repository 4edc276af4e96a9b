"""The base of the values that calls take and give."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """A subclass gives further settings as keywords, as in `class Row(Frozen, extra="forbid")`."""

    model_config = ConfigDict(frozen=True)
