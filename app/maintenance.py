"""`memory.maintenance`: backups and key rotation."""

from attestmem.operations import Facet


class Maintenance(Facet):
    pass
