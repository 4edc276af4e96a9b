"""What a model is used for, which decides the head that its graph gets."""

from typing import Literal

ModelRole = Literal["embedder", "reranker", "reader"]
