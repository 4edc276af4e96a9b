"""The calls of `Memory` that calibrate and evaluate recall."""

from attestmem.operations import Facet


class CalibratingCalls(Facet):
    pass
