import json
from unittest import mock

import pytest

from attestmem import ServiceUnavailable, verify_offline


def fail_while_the_log_is_down(memory, times):
    with mock.patch.object(memory._store.ledger.database, "writing", side_effect=ServiceUnavailable("down")):
        assert {memory.recall("Anything?").outcome for _ in range(times)} == {"unavailable"}
        with pytest.raises(ServiceUnavailable):
            memory._store.outages.log()


def test_recalls_that_fail_with_the_log_are_reported_once_it_is_back(open_memory, tmp_path):
    memory = open_memory(attribution_seconds=3600)
    fail_while_the_log_is_down(memory, 2)
    memory.close()
    memory = open_memory(attribution_seconds=3600)
    fail_while_the_log_is_down(memory, 3)
    report = memory.audit.report(tmp_path / "report")
    figures = verify_offline(report.folder, key=report.verifier_key).figures
    assert (figures.log_outages, figures.reads, figures.abstentions) == (5, 0, 0)
    rows = [json.loads(line) for line in (report.folder / "log-outages.jsonl").read_text().splitlines()]
    assert [row["recalls"] for row in rows] == [2, 3]
    assert all(row["first_at"] < row["last_at"] < row["time"] for row in rows)
    assert "5 recalls failed meanwhile" in report.index.read_text()
