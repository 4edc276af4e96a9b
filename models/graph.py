"""Builds an int8 ONNX graph from the safetensors weights of a BERT or RoBERTa model.

A graph takes one unpadded sequence. Activations are quantised from their own range, so in a batch a text's
score would depend on its companions.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from attestmem.models.roles import ModelRole

# RoBERTa keeps its first two positions for padding.
_FIRST_POSITION = {"bert": 0, "roberta": 2, "xlm-roberta": 2}


def build(weights: Path, config: Mapping[str, Any], role: ModelRole) -> bytes:
    """The serialised graph. Its inputs are `ids` and `types`, each of shape (1, tokens).

    An embedder gives its token states, a re-ranker its logit and the token states of a middle layer,
    and a reader each token's start and end logits.
    """
    family = config.get("model_type")
    if family not in _FIRST_POSITION or config.get("hidden_act", "gelu") != "gelu":
        raise ValueError(f"only BERT and RoBERTa models with GELU are supported, and this is {family!r}")
    graph = _Graph(weights, config)
    layers = config["num_hidden_layers"]
    states = [graph.embeddings(_FIRST_POSITION[family])]
    for layer in range(layers):
        states.append(graph.layer(states[-1], layer, first_only=role == "reranker" and layer == layers - 1))
    if role == "embedder":
        return graph.finish([states[-1]])
    if role == "reader":
        return graph.finish([graph.exact_dense(states[-1], "qa_outputs")])
    pooler, head = (
        ("pooler.dense", "classifier") if family == "bert" else ("classifier.dense", "classifier.out_proj")
    )
    logit = graph.exact_dense(graph.node("Tanh", graph.exact_dense(states[-1], pooler)), head)
    return graph.finish([logit, states[1], states[layers // 2], states[-2]])


def saturation_probe() -> bytes:
    """A graph that sums 64 products of 127 and its input `x`, which some processors clip on the way."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "probe",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [16, 64])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [16, 16])],
        [numpy_helper.from_array(np.full((64, 16), 127, np.int8), "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


class _Graph:
    def __init__(self, weights: Path, config: Mapping[str, Any]) -> None:
        self._weights = weights
        with safe_open(weights, "numpy") as file:
            self._names = {key.removeprefix("bert.").removeprefix("roberta."): key for key in file.keys()}  # noqa: SIM118
        self._heads = config["num_attention_heads"]
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def embeddings(self, first_position: int) -> str:
        table = self._weight("embeddings.word_embeddings.weight").astype(np.float16)
        words = self.node("Cast", self.node("Gather", self._constant(table), "ids"), to=TensorProto.FLOAT)
        kinds = self._weight("embeddings.token_type_embeddings.weight")
        # A model with one segment type ignores the second that a tokenizer may name.
        kinds = np.resize(kinds, (2, kinds.shape[1]))
        places = self._weight("embeddings.position_embeddings.weight")[None, first_position:]
        length = self.node("Shape", "ids", start=1)
        placed = self.node("Slice", self._constant(places), self._index(0), length, self._index(1))
        typed = self.node("Add", words, self.node("Gather", self._constant(kinds), "types"))
        return self._normalise(typed, placed, "embeddings.LayerNorm")

    def layer(self, states: str, number: int, *, first_only: bool) -> str:
        at = f"encoder.layer.{number}"
        mixed = self.node(
            "MultiHeadAttention",
            *(self._dense(states, f"{at}.attention.self.{part}") for part in ("query", "key", "value")),
            domain="com.microsoft",
            num_heads=self._heads,
        )
        if first_only:
            first = (self._index(0), self._index(1), self._index(1))
            mixed, states = self.node("Slice", mixed, *first), self.node("Slice", states, *first)
        attended = self._dense(mixed, f"{at}.attention.output.dense")
        states = self._normalise(attended, states, f"{at}.attention.output.LayerNorm")
        wide = self.node("Gelu", self._dense(states, f"{at}.intermediate.dense"), domain="com.microsoft")
        # A few tokens have activations a hundred times the rest, which would leave the others no precision.
        peak = self.node(
            "Add", self.node("ReduceMax", wide, axes=[-1]), self._constant(np.array([0.5], np.float32))
        )
        narrow = self._dense(self.node("Div", wide, peak), f"{at}.output.dense", bias=False)
        shift = self._constant(self._weight(f"{at}.output.dense.bias"))
        restored = self.node("Add", self.node("Mul", narrow, peak), shift)
        return self._normalise(restored, states, f"{at}.output.LayerNorm")

    def exact_dense(self, states: str, name: str) -> str:
        product = self.node("MatMul", states, self._constant(self._weight(f"{name}.weight").T))
        return self.node("Add", product, self._constant(self._weight(f"{name}.bias")))

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, list(inputs), [output], **attributes))
        return output

    def finish(self, outputs: list[str]) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info(n, TensorProto.INT64, [1, "tokens"]) for n in ("ids", "types")],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        self._constants.clear()
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())

    def _dense(self, states: str, name: str, *, bias: bool = True) -> str:
        weight = self._weight(f"{name}.weight").T
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-8) / np.float32(127)
        inputs = [states, self._constant(np.rint(weight / scale).astype(np.int8)), self._constant(scale)]
        if bias:
            inputs += ["", self._constant(self._weight(f"{name}.bias"))]
        return self.node("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")

    def _normalise(self, states: str, skipped: str, name: str) -> str:
        gain, shift = (self._constant(self._weight(f"{name}.{part}")) for part in ("weight", "bias"))
        total = self.node("Add", states, skipped)
        return self.node("LayerNormalization", total, gain, shift, epsilon=self._epsilon)

    def _weight(self, name: str) -> NDArray[np.float32]:
        if name not in self._names:
            raise ValueError(f"its weights have no {name}, so it is another kind of model")
        # Opened for each tensor, so that the whole file is never in memory at once.
        with safe_open(self._weights, "numpy") as file:
            return np.asarray(file.get_tensor(self._names[name]), np.float32)

    def _index(self, value: int) -> str:
        return self._constant(np.array([value], np.int64))

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name
