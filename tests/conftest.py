import os
from contextlib import ExitStack
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from attestmem import Memory
from attestmem.models.recogniser import Recogniser
from support.clock import FakeClock
from support.servers.databases import DATABASES, database_settings
from support.standin import StandInModels

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--multilingual", action="store_true", help="Also test the multilingual models.")
    parser.addoption("--qdrant", action="store_true", help="Keep every index on ATTESTMEM_TEST_QDRANT.")


def pytest_xdist_auto_num_workers(config):
    """The whole suite runs on every core. Tests that are named run in this process, which starts sooner."""
    return 0 if config.option.file_or_dir else None


def pytest_configure(config):
    for name in list(os.environ):
        if name.startswith("ATTESTMEM_") and not name.startswith(("ATTESTMEM_TEST_", "ATTESTMEM_MODEL")):
            del os.environ[name]
    # Tests move the clock by years, and open under the real clock what it dated.
    os.environ["ATTESTMEM_MAX_IDLE_DAYS"] = "100000"
    if config.option.qdrant:
        os.environ["ATTESTMEM_QDRANT_URL"] = os.environ["ATTESTMEM_TEST_QDRANT"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"A skip fails in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def stand_in_recogniser():
    """It finds no name, and loads no model. Gives the real method."""
    real = Recogniser.find_names
    with mock.patch.object(Recogniser, "find_names", lambda _, texts: [[] for _ in texts]):
        yield real


@pytest.fixture
def real_recogniser(stand_in_recogniser, monkeypatch):
    monkeypatch.setattr(Recogniser, "find_names", stand_in_recogniser)


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def store_settings():
    """The settings that choose the database. A module overrides this with `any_database` to run on both."""
    return {}


@pytest.fixture(params=DATABASES)
def any_database(request):
    with database_settings(request.param) as chosen:
        yield chosen


@pytest.fixture
def open_memory(folder, store_settings):
    """Opens the test's store with the stand-in models. Whatever it opens is closed afterwards."""
    with ExitStack() as opened:

        def open_(path=folder, **options):
            own = store_settings if path == folder else {}
            return opened.enter_context(Memory.open(path, **{"models": StandInModels(), **own, **options}))

        yield open_


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture(scope="session")
def real_models():
    from attestmem.models.inference import Models

    return Models()


@pytest.fixture(scope="session")
def multilingual_models(pytestconfig):
    if not pytestconfig.option.multilingual:
        pytest.skip("give --multilingual to download and test the multilingual models")
    from attestmem.models.inference import Models
    from attestmem.models.pins import MULTILINGUAL

    return Models(**MULTILINGUAL)
