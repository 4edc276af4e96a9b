import pytest

from attestmem.tenants import host, tenant
from support.servers.tenants import created


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(host, "TICK", 0.02)
    monkeypatch.setattr(tenant, "REST", 0.05)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "tenants"


@pytest.fixture
def tokens(root):
    return {name: created(root, name) for name in ("north", "south")}
