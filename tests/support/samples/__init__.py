"""A sample call of every operation, on a store in which each name and text is marked as personal.

Each module here adds to `SAMPLES`: by operation, a function from the scene to the call's arguments.
"""

from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace

MARK = "Personal"
SUBJECT, PRINCIPAL, TEXT, NOTE = f"{MARK}-subject", f"{MARK}-nurse", f"{MARK} dose is 5 mg", f"{MARK} note"

SAMPLES = {}


def scene(memory, folder):
    """Something of every kind about one person."""
    memory.grant(PRINCIPAL, subject=SUBJECT, actions=("read", "write"), purpose=NOTE)
    memory.assign_role(PRINCIPAL, "privacy_officer")
    nurse = memory.acting_as(PRINCIPAL)
    record = nurse.remember(TEXT, subject=SUBJECT, key="dose", ref="dose")
    nurse.retention.set_policy({"scopes": {"chat": {"max_age": "30 days"}}})
    return SimpleNamespace(
        memory=memory,
        folder=folder,
        record=record,
        found=nurse.recall("What is the dose?", subject=SUBJECT),
        token=memory.tokens.create(PRINCIPAL, label=NOTE),
        request=lambda kind: memory.privacy.receive(kind, subject=SUBJECT, note=NOTE).id,
        hold=lambda: memory.retention.hold(subject=SUBJECT, reason=NOTE).id,
    )


for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
