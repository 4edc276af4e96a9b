"""What was imported is recalled with its meaning. These use the real models."""

import pytest

from attestmem import Found
from attestmem.importing import ImportOptions, import_file

FARES = "## Economy\n\nThe luggage allowance is 20 kg.\n\n## Business\n\nThe luggage allowance is 40 kg.\n"
COVER = "## What is covered\n\n- Fillings and crowns.\n\n## What is not covered\n\n- Teeth whitening.\n"
TABLES = "".join(
    f"## {country}\n\n| Parcel | Price |\n|---|---|\n| Small | {small} EUR |\n| Large | {large} EUR |\n\n"
    for country, small, large in (("Austria", 5, 9), ("Norway", 14, 27))
)
CLAIMS = "Claim No,Status,Amount\n" + "".join(f"C-{1040 + n},open,{100 + 7 * n}\n" for n in range(20))
NOTES = "Claim No,text\nC-1042,The roof leaks after the storm.\nC-1043,The cellar was flooded.\n"
CHAT = "25/03/2024, 14:30 - Ann: My blood group is A.\n25/03/2024, 14:31 - Ben: My blood group is O.\n"


@pytest.fixture
def ask(open_memory, real_models, save):
    memory = open_memory(models=real_models)

    def run(name, content, question):
        import_file(memory, save(content, name), ImportOptions(subject="s"))
        result = memory.recall(question, subject="s")
        assert isinstance(result, Found)
        return [each.record for each in result.evidence]

    return run


@pytest.mark.parametrize(
    ("name", "content", "question", "heading", "words"),
    [
        ("a.md", FARES, "What is the luggage allowance in economy?", "Economy", "20 kg"),
        ("a.md", FARES, "What is the luggage allowance in business?", "Business", "40 kg"),
        ("a.md", COVER, "Is teeth whitening covered?", "What is not covered", "whitening"),
        ("a.md", TABLES, "What is the price of a large parcel to Norway?", "Norway", "27 EUR"),
        ("a.csv", CLAIMS, "What is the amount of claim C-1042?", None, "Amount: 114"),
        ("a.csv", NOTES, "What happened in claim C-1043?", "Claim No: C-1043", "cellar"),
        ("a.txt", CHAT, "What is Ben's blood group?", None, "is O"),
    ],
    ids=["economy", "business", "not covered", "two tables", "no text column", "text column", "chat"],
)
def test_the_first_evidence_is_the_right_piece(ask, name, content, question, heading, words):
    first = ask(name, content, question)[0]
    assert (first.heading, words in first.text) == (heading, True)


def test_only_the_newer_edition_is_recalled(ask):
    question = "What is the luggage allowance in economy?"
    ask("a.md", FARES, question)
    texts = [each.text for each in ask("a.md", FARES.replace("20 kg", "23 kg"), question)]
    assert ("23 kg" in texts[0], "20 kg" in str(texts)) == (True, False)
