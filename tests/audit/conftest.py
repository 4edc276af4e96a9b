import shutil
from types import SimpleNamespace

import pytest

from attestmem import Memory
from support.clock import FakeClock
from support.month import START, FailingModels, live_a_month


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """A store after the scripted month, and its report for March. Tests may read its trail, and no more."""
    base, clock, models = tmp_path_factory.mktemp("clinic"), FakeClock(START), FailingModels()
    with Memory.open(base / "store", clock=clock, models=models) as memory:
        month = live_a_month(memory, clock, models, reads_a_day=4)
        auditor = memory.acting_as("internal-audit")
        report = auditor.audit.report(base / "march", since="2026-03-01", until="2026-03-31")
        yield SimpleNamespace(
            memory=memory, auditor=auditor, month=month, report=report, key=report.verifier_key
        )


@pytest.fixture
def bundle(clinic, tmp_path):
    """A copy of the report for March."""
    return shutil.copytree(clinic.report.folder, tmp_path / "bundle")
