"""How each shipped change is made."""

from dataclasses import dataclass

from attestmem.models.pins import DEFAULT_READER, DEFAULT_RERANKER, MULTILINGUAL_READER, MULTILINGUAL_RERANKER


@dataclass(frozen=True)
class Recipe:
    """Layers below `first_layer` stay as they are."""

    base: str
    rate: float = 1e-3
    rank: int = 16
    first_layer: int = 0
    # An entailment model is used to its premise coming first.
    passage_first: bool = False
    span_share: float = 0.0
    """How much the best span's score adds to the log-odds of answering."""

    @property
    def passage_side(self) -> int:
        return 0 if self.passage_first else 1


RECIPES = {
    "reranker": Recipe(DEFAULT_RERANKER, rate=1.2e-3, rank=40),
    "reader": Recipe(DEFAULT_READER, rate=6e-4, first_layer=4, passage_first=True, span_share=0.25),
    "multilingual_reranker": Recipe(MULTILINGUAL_RERANKER, rate=1.2e-3, first_layer=2),
    "multilingual_reader": Recipe(MULTILINGUAL_READER, rate=8e-4, first_layer=6, passage_first=True),
}
