"""A row keeps what its columns say, and a cell whose value is unknown is never read as empty."""

import io
import zipfile

import openpyxl
import pytest

from attestmem import ALL, InvalidInput
from attestmem.importing import ImportOptions, import_file

CONDITION = {
    "resourceType": "Condition",
    "code": {"coding": [{"display": "Asthma (disorder)"}, {"display": "J45"}], "text": "Asthma"},
    "subject": {"reference": "Patient/7"},
    "performer": [{"actor": "Dr A"}, {"actor": "Dr B"}],
    "recordedDate": "2024-03-25",
}


def test_a_row_with_no_text_column_reads_as_its_columns_and_can_be_filtered(memory, save):
    table = "Claim No;Status;Amount;scope;PIN\nC-1042;open;120;claims;9\nC-1043;paid;;claims;8\n"
    import_file(memory, save(table, "claims.csv"), ImportOptions(subject="s", ignore=("pin",)))
    assert [each.text for each in memory.records()] == [
        "Claim No: C-1042; Status: open; Amount: 120",
        "Claim No: C-1043; Status: paid",
    ]
    assert [each.metadata["Claim No"] for each in memory.records(where={"Status": "paid"})] == ["C-1043"]


def test_a_table_with_no_expected_name_has_its_fullest_first_row_as_header(read):
    table = "Claims in March\n\nClaim No,Status,Paid 2024\nC-1042,open,120\n"
    assert read(table, "a.csv", subject="s")["text"] == ["Claim No: C-1042; Status: open; Paid 2024: 120"]


def test_beside_a_text_column_the_others_are_its_heading(read):
    seen = read("Claim No,text,Heading,Replaces\nC-1042,Roof leaks,Home,C-7\n", subject="s")
    assert (seen["text"], seen["heading"]) == (["Roof leaks"], ["Home; Claim No: C-1042; Replaces: C-7"])


def test_a_missing_text_among_rows_that_have_one_is_still_a_fault(read):
    for rows in ([{"ward": 1}, {"text": "a"}], [{"text": "a"}, {"ward": 1}]):
        with pytest.raises(InvalidInput, match="Row 2"):
            read(rows, subject="s")


@pytest.mark.parametrize(("path", "text"), [("code.text", "Asthma"), ("code.coding[1].display", "J45")])
def test_a_map_reaches_nested_fields(read, path, text):
    columns = {"text": path, "subject": "subject.reference", "mentions": "performer.actor"}
    (row,) = read(CONDITION, "Condition.ndjson", columns={**columns, "occurred_at": "recordedDate"}).rows
    assert (row["text"], row["subject"], row["mentions"]) == (text, "Patient/7", ["Dr A", "Dr B"])
    assert row["metadata"]["code"] == CONDITION["code"]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({}, "text=code.text"),
        ({"text": "code.coding.display"}, "Pick one value"),
        ({"text": "code.text", "scope": "code.txet"}, "No row has the column 'code.txet'"),
    ],
)
def test_a_map_that_reaches_no_one_value_is_refused(read, columns, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(CONDITION, columns={"subject": "subject.reference", **columns})


def xlsx(*rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(data)
    return data.getvalue()


@pytest.mark.parametrize("cell", ["#REF!", "#N/A", "=Wards!A1"])
def test_a_field_s_cell_with_no_known_value_is_refused_by_its_name(read, cell):
    rows = [["subject", "text", "scope"], ["p1", "Flu", "ward"], ["p2", "HIV", cell]]
    with pytest.raises(InvalidInput, match="Cell C3 holds an error"):
        read(xlsx(*rows), "a.xlsx")
    with pytest.raises(InvalidInput, match="Cell C1 holds an error"):
        read(xlsx(["subject", "text", cell], rows[1]), "a.xlsx")
    other = read(xlsx(["subject", "text", "Bed"], rows[2]), "a.xlsx")
    assert (other.rows, sum(other.summary.left_out.values())) == ([{"subject": "p2", "text": "HIV"}], 1)


@pytest.mark.parametrize(
    "cell",
    [
        't:formula="of:=A9"/>',
        't:formula="of:=A9" o:value-type="string" o:string-value="" c:value-type="error"/>',
    ],
)
def test_so_is_one_in_an_ods(read, ods, cell):
    def row(*texts):
        return "".join(
            f'<t:table-cell o:value-type="string"><x:p>{each}</x:p></t:table-cell>' for each in texts
        )

    rows = [row("subject", "text", "scope"), row("p1", "HIV") + f"<t:table-cell {cell}"]
    with pytest.raises(InvalidInput, match="Cell C2 holds an error"):
        read(ods("".join(f"<t:table-row>{each}</t:table-row>" for each in rows)), "a.ods")


def test_a_formula_with_a_stored_value_gives_it(read):
    source = zipfile.ZipFile(io.BytesIO(xlsx(["subject", "text", "scope"], ["p1", "Flu", "=A9"])))
    with zipfile.ZipFile(data := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            before, formula, after = source.read(name).partition(b"><f>A9</f>")
            stored = b' t="str"><f>A9</f><v>ward</v>' + after[after.find(b"</c>") :] if formula else b""
            copy.writestr(name, before + stored)
    assert read(data.getvalue(), "a.xlsx")["scope"] == ["ward"]


def test_a_record_that_an_export_marks_as_closed_is_left_out_unless_asked_for(read):
    assigned = {"id": "m1", "version": 1, "recorded_at": "2026-01-01T00:00:00Z", "subject": "s"}
    rows = [{**assigned, "text": "a", "closed": "restriction"}, {**assigned, "text": "b", "replaces": ["m0"]}]
    seen = read(rows)
    assert (seen["text"], seen.summary.closed, "--include-closed" in seen.said) == (["b"], 1, True)
    assert read(rows, include_closed=True).rows == [{"subject": "s", "text": each} for each in "ab"]


def test_a_restricted_person_stays_unread_in_a_store_that_imports_an_export(
    memory, save, open_memory, tmp_path
):
    for subject in ("ann", "ben"):
        memory.remember("Has asthma", subject=subject)
    memory.privacy.fulfil(memory.privacy.receive("restriction", subject="ann").id)
    export = "\n".join(each.model_dump_json() for each in memory.records())
    other = open_memory(tmp_path / "other")
    assert import_file(other, save(export)).closed == 1
    other.grant("agent", subject=ALL)
    assert [each.subject for each in other.acting_as("agent").records()] == ["ben"]
