import pytest

from attestmem import Denied, InvalidInput, NotFound, VersionId

OLD, NEW = "The dentist is Dr Amsel.", "Now sees Dr Birk."


def texts(memory, **filters):
    return [each.text for each in memory.records("p-1", **filters)]


@pytest.fixture
def store_settings(any_database):
    return any_database


@pytest.fixture
def old(memory):
    memory.grant("nurse", subject="p-1", scope="default", actions=("read", "write"))
    return memory.remember(OLD, subject="p-1")


def test_a_replaced_record_stays_stored_and_is_no_longer_current(memory, old):
    new = memory.acting_as("nurse").remember(NEW, subject="p-1", replaces=[old.id])
    for _ in range(2):
        assert texts(memory) == [NEW]
        assert (memory.get(old.id).superseded_by, memory.get(new.id).replaces) == (new.id, (old.id,))
        assert OLD not in memory.brief("p-1").text
        memory.rebuild()


def test_a_replacement_that_the_caller_cannot_see_changes_nothing(memory, old):
    nurse = memory.acting_as("nurse")
    memory.remember(NEW, subject="p-1", scope="private", replaces=[old.id])
    assert list(nurse.records("p-1")) == [old] == [nurse.get(old.id)]


def test_a_replacement_names_no_record_that_is_hidden_or_erased(memory, old):
    hidden = memory.remember("Private", subject="p-1", scope="private")
    new = memory.remember(NEW, subject="p-1", replaces=[old.id, hidden.id])
    memory.erase(records=[old.id])
    assert memory.acting_as("nurse").get(new.id).replaces == ()


@pytest.mark.parametrize("how", ["quarantine", "erase"])
def test_a_replacement_that_is_taken_away_has_no_effect(memory, old, how):
    new = memory.remember(NEW, subject="p-1", replaces=[old.id])
    if how == "erase":
        memory.erase(records=[new.id])
    else:
        memory.quarantine([VersionId(id=new.id, version=1)])
    assert list(memory.records("p-1")) == [old]
    assert memory.verify().ok


def test_replacing_needs_what_correcting_needs(memory, old):
    nurse = memory.acting_as("nurse")
    chart = memory.remember("Chart", subject="p-1", scope="chart")
    for unseen in (chart.id, "0" * 32):
        with pytest.raises(NotFound, match="a record in replaces was not found"):
            nurse.remember(NEW, subject="p-1", replaces=[unseen])
    memory.grant("nurse", subject="p-1", scope="chart")
    with pytest.raises(Denied, match="each record in replaces"):
        nurse.remember(NEW, subject="p-1", replaces=[chart.id])
    with pytest.raises(InvalidInput, match="another subject"):
        memory.remember(NEW, subject="p-2", replaces=[old.id])
    assert texts(memory) == [OLD, "Chart"]


def test_where_goes_by_the_latest_metadata_and_pages(memory):
    rows = [{"text": f"Order {n}", "subject": "p-1", "metadata": {"Total": str(n)}} for n in range(5)]
    first, *_ = memory.remember_many(rows)
    memory.correct(first.id, metadata={"Total": "99"})
    large = {"Total": {"$gt": 2}}
    assert texts(memory, where=large) == ["Order 0", "Order 3", "Order 4"]
    page = memory.records_page("p-1", where=large, limit=2)
    assert [each.text for each in memory.records_page(where=large, cursor=page.next_cursor).records] == [
        "Order 4"
    ]
    with pytest.raises(InvalidInput, match="operators"):
        texts(memory, where={"Total": {"$like": 1}})


def test_a_heading_is_kept_corrected_searched_for_people_and_masked(memory):
    memory.people.register("p-2", names=["Rosa Keller"])
    record = memory.remember("Pays on time.", subject="p-1", heading="Guarantors")
    assert memory.correct(record.id, heading="Guarantors > Rosa Keller").text == "Pays on time."
    assert [(each.record, each.field) for each in memory.privacy.search("p-2")] == [(record.id, "heading")]
    package = memory.privacy.package(memory.privacy.receive("access", subject="p-1").id).package
    assert "Guarantors >" in package.model_dump_json() and "Keller" not in package.model_dump_json()
