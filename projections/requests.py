"""The requests projection."""

from attestmem.projections.fold import Projection

PROJECTION = Projection("requests", layout=1)
