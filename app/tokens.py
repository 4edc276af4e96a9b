"""`memory.tokens`: the bearer tokens of the service."""

from attestmem.operations import Facet


class Tokens(Facet):
    pass
