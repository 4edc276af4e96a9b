"""A LangChain retriever. Only evidence becomes a document, and an outage is never an empty list."""

from collections.abc import Iterable
from typing import Any

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import ConfigDict, Field

from attestmem.ledger.errors import ServiceUnavailable
from attestmem.memory import Memory
from attestmem.recall.results import Evidence, Found, Result, Unavailable


class Recalled(list[Document]):
    """The documents of one recall. An abstention has none, but its `result` and `receipt` all the same."""

    result: Result

    @classmethod
    def of(cls, result: Result, documents: Iterable[Document]) -> "Recalled":
        recalled = cls(documents)
        recalled.result = result
        return recalled

    @property
    def receipt(self) -> str:
        return self.result.receipt


def _document(evidence: Evidence, receipt: str) -> Document:
    fields = evidence.record.model_dump(mode="json", exclude={"text"})
    scores = evidence.model_dump(mode="json", include={"confidence", "answer", "passage", "replaces"})
    # The record's own `confidence` is its writer's, and the evidence's takes that into account.
    metadata = fields | scores | {"receipt": receipt}
    return Document(evidence.record.text, id=evidence.record.id, metadata=metadata)


class AttestmemRetriever(BaseRetriever):
    """Recalls as `memory` may. It gives a `Recalled`, or raises `ServiceUnavailable` for an outage."""

    # A misspelt `subject` would otherwise be passed over, and everyone would be searched.
    model_config = ConfigDict(extra="forbid")

    memory: Memory = Field(exclude=True, repr=False)
    subject: str | list[str] | None = Field(default=None, repr=False)
    search_kwargs: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Other arguments of `recall`, such as `limit` and `scope`."""

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> Recalled:
        result = self.memory.recall(query, **{"subject": self.subject, **self.search_kwargs})
        if isinstance(result, Unavailable):
            raise ServiceUnavailable(f"{result.next_step} The receipt is {result.receipt}")
        evidence = result.evidence if isinstance(result, Found) else ()
        return Recalled.of(result, (_document(each, result.receipt) for each in evidence))
