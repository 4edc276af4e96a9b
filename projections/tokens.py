"""The tokens projection."""

from attestmem.projections.fold import Projection

PROJECTION = Projection("tokens", layout=1)
