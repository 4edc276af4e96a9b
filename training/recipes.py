"""How each shipped change is made."""

from dataclasses import dataclass

from attestmem.models.pins import DEFAULT_RERANKER, JUDGE_READER, MULTILINGUAL_JUDGE


@dataclass(frozen=True)
class Recipe:
    """Layers below `first_layer` stay as they are. With `spans`, the model also learns to mark the answer."""

    base: str
    rate: float = 1e-3
    rank: int = 16
    first_layer: int = 0
    spans: bool = False
    # An entailment model is used to its premise coming first.
    passage_first: bool = False

    @property
    def passage_side(self) -> int:
        return 0 if self.passage_first else 1


RECIPES = {
    "reranker": Recipe(DEFAULT_RERANKER, rate=2e-3),
    "reader": Recipe(JUDGE_READER, rate=6e-4, first_layer=4, spans=True, passage_first=True),
    "multilingual": Recipe(MULTILINGUAL_JUDGE, rate=1.5e-3, first_layer=2, spans=True),
}
