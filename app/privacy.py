"""`memory.privacy`: requests from intake to answer."""

from attestmem.operations import Facet


class Privacy(Facet):
    pass
