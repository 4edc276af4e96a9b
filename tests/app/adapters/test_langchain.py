import support.no_tracking  # noqa: F401

# isort: split

import asyncio

import pytest
from pydantic import ValidationError

from attestmem import ServiceUnavailable
from attestmem.adapters.langchain import AttestmemRetriever
from support.standin import StandInModels

QUESTION = "What was the refund amount?"


@pytest.fixture
def retriever(memory):
    memory.remember("The refund amount was 240 EUR", subject="ada", metadata={"receipt": "the shop's"})
    memory.remember("The refund amount was 75 EUR", subject="ben")
    return AttestmemRetriever(memory=memory, subject="ada")


def test_a_document_has_the_receipt_by_which_its_citation_is_checked(memory, retriever):
    for (document,) in (retriever.invoke(QUESTION), asyncio.run(retriever.ainvoke(QUESTION))):
        assert document.page_content == "The refund amount was 240 EUR"
        assert memory.check_citations(document.metadata["receipt"], [document.id]).supported


def test_an_abstention_has_no_document_but_keeps_its_result(memory, retriever):
    for source, group in (("phone", "A+"), ("registry", "O-")):
        memory.remember(f"The blood group is {group}", subject="ada", key="blood", source=source)
    for question, outcome in (("Who is the manager?", "no_match"), ("What is the blood group?", "contested")):
        documents = retriever.invoke(question)
        assert (documents, documents.result.outcome) == ([], outcome)
        memory.resolve(documents.receipt, "asked_user")


def test_an_outage_raises(retriever, monkeypatch):
    monkeypatch.setattr(StandInModels, "embed", lambda *_: 1 / 0)
    with pytest.raises(ServiceUnavailable, match="receipt"):
        retriever.invoke(QUESTION)


def test_a_misspelt_option_is_refused(memory):
    with pytest.raises(ValidationError, match="subjects"):
        AttestmemRetriever(memory=memory, subjects=["ada"])
