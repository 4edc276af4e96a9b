"""Where the BERT, RoBERTa and DeBERTa families differ in how they name and index their weights."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_TOKENS = 512


def plain_name(stored: str) -> str:
    """A weight's name as BERT has it, without the family in front."""
    return re.sub(r"^(?:bert|roberta|deberta)\.|(?<=query|value)_proj|(?<=key)_proj", "", stored)


def first_position(config: Mapping[str, Any]) -> int:
    """RoBERTa keeps its first two positions for padding."""
    return 2 if "roberta" in config["model_type"] else 0


def classifier_names(config: Mapping[str, Any]) -> tuple[str, str]:
    """The two layers that turn the first token's state into logits."""
    if "roberta" in config["model_type"]:
        return "classifier.dense", "classifier.out_proj"
    return "pooler.dense", "classifier"


def distance_rows(length: int, config: Mapping[str, Any]) -> NDArray[np.int64]:
    """For each two tokens, the row of DeBERTa's table of distances. Far distances share rows."""
    rows, furthest = config["position_buckets"], config["max_position_embeddings"]
    exact = rows // 2
    distances = np.subtract.outer(np.arange(length), np.arange(length))
    beyond = np.log(np.maximum(np.abs(distances), exact) / exact) / np.log((furthest - 1) / exact)
    near = np.minimum(np.abs(distances), exact) + np.ceil(beyond * (exact - 1))
    return np.asarray(np.clip(np.sign(distances) * near + rows, 0, 2 * rows - 1), np.int64)
