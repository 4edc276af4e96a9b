import pytest

from support.standin import StandInModels


class Believing(StandInModels):
    """To this reader any evidence bears out any claim. Only a check by the letter can refuse one."""

    def entail(self, pairs):
        return [{"supported": 12.0, "contradicted": -12.0, "silent": -12.0} for _ in pairs]


@pytest.fixture
def believing(open_memory):
    return open_memory(models=Believing())
