"""Every error that attestmem raises on purpose. No message holds record text, a query or a subject."""


class AttestmemError(Exception):
    """The base of all attestmem errors."""


class InvalidInput(AttestmemError, ValueError):
    """An argument or a file cannot be used as given. Nothing was written."""


class NotFound(AttestmemError, LookupError):
    """The thing is absent, forbidden or erased; the caller cannot tell which."""


class Denied(AttestmemError):
    """The caller's roles and grants do not allow the call, whatever is stored."""


class VersionConflict(AttestmemError):
    """Another correction came first."""


class Erased(AttestmemError):
    """A write repeats the `ref` or idempotency key of an erased record."""


class ErasureHeld(AttestmemError):
    """A legal hold keeps the records. They are restricted, and erased when the hold is released."""


class ErasureIncomplete(AttestmemError):
    """The records are unreadable, but a check failed, so no certificate was signed yet."""


class CalibrationError(AttestmemError):
    """No threshold can be chosen from the questions given."""


class ModelMismatch(AttestmemError):
    """The configured models are not those that the vectors or the calibration came from."""


class ServiceUnavailable(AttestmemError):
    """A model, the database or the server failed. The same call may work later."""


class ClockError(ServiceUnavailable):
    """The clock has jumped. Nothing is logged or destroyed until it is set right, or an owner confirms it."""


class StoreError(AttestmemError):
    """The store cannot be opened or used as it is."""


class DiskFull(ServiceUnavailable, StoreError):
    """A volume has no room or no inodes left. The message names it."""


class StoreLocked(StoreError):
    """Another process holds the store."""


class NewerFormat(StoreError):
    """A later release wrote the store."""


class MasterKeyError(StoreError):
    """The master key is missing or is not this store's."""


class IntegrityError(AttestmemError):
    """History was altered. `position` is the first place at which that shows, where there is one."""

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position


class KeyMissing(IntegrityError):
    """The vault lacks a key that the log needs, and no erasure explains it."""


class StaleLog(IntegrityError, StoreError):
    """The log is behind its anchor: it was truncated, or an old copy was put back."""
