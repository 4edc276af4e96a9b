import json
from pathlib import Path

from attestmem.importing import import_file

EXPORT = Path(__file__).with_name("mem0_export.json")


def test_a_real_mem0_export_is_recalled_from_a_store_and_stays_erased(memory):
    exported = json.loads(EXPORT.read_text())["results"]
    import_file(memory, EXPORT)
    records = list(memory.records())
    assert [(each.ref, each.text) for each in records] == [(item["id"], item["memory"]) for item in exported]
    stored = "".join(each.model_dump_json() for each in records)
    assert [item for item in exported if item["hash"] in stored] == []
    assert memory.recall("allergic penicillin", subject="00417").evidence[0].record.metadata["ward"] == 4

    assert memory.erase(subject="00417").records_erased == 2
    import_file(memory, EXPORT)
    assert list(memory.records()) == [each for each in records if each.subject != "00417"]
