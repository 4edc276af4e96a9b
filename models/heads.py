"""What a trained judge says of a pair, besides whether the passage answers: each head's outputs in order."""

from typing import Literal, get_args

Relation = Literal["unrelated", "repeats", "adds", "replaces", "amends", "retracts", "disputes", "completes"]
"""What another record does to an answer, as far as the request is concerned."""
Entailment = Literal["supported", "contradicted", "silent"]
Need = Literal["every", "past", "another"]
"""The request wants every record that qualifies, or a former value; or the answer needs another record."""

RELATIONS: tuple[Relation, ...] = get_args(Relation)
ENTAILMENTS: tuple[Entailment, ...] = get_args(Entailment)
NEEDS: tuple[Need, ...] = get_args(Need)
HEADS: dict[str, tuple[str, ...]] = {"needs": NEEDS, "relation": RELATIONS, "entailment": ENTAILMENTS}
