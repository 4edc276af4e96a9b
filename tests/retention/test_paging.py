from functools import partial

import pytest

from attestmem import InvalidInput


@pytest.fixture
def store_settings(any_database):
    return any_database


def test_pages_give_each_item_once_and_in_order(memory, monkeypatch):
    retention, privacy = memory.retention, memory.privacy
    record = memory.remember("Prefers mornings", subject="ann")
    holds = [retention.hold(subject=f"held {n}", reason="A claim").id for n in range(5)]
    erasures = [memory.erase(subject=f"gone {n}").id for n in range(5)]
    days = ["2020-03-09", "2020-01-30", "2020-02-02", "2020-01-31", "2019-12-01"]
    requests = [privacy.receive("access", subject="ann", received_on=day).id for day in days]
    for version in range(1, 6):
        memory.history(memory.correct(record.id, "Prefers evenings", expected_version=version).id)
    receipts = [each.receipt for each in memory.audit.reads(operation="history")]
    monkeypatch.setattr("attestmem.records.pages.MAX_PAGE", 2)
    for fetch, whole, field, expected in [
        (retention.holds_page, retention.holds(), "id", holds),
        (retention.erasures_page, retention.erasures(), "id", erasures),
        (privacy.requests_page, privacy.requests(), "id", [requests[n] for n in (4, 1, 3, 2, 0)]),
        (partial(privacy.disclosures_page, "ann"), privacy.disclosures("ann"), "receipt", receipts),
    ]:
        assert [getattr(each, field) for each in whole] == expected
        first = fetch(limit=3)
        last = fetch(limit=2, cursor=first.next_cursor)
        assert ([*first.items, *last.items], last.next_cursor) == (whole, None)
        with pytest.raises(InvalidInput, match="cursor"):
            fetch(cursor="3")
    assert privacy.disclosures("nobody") == []
    third = privacy.disclosures("ann")[2].time
    assert [each.receipt for each in privacy.disclosures("ann", since=third)] == receipts[2:]
