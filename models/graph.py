"""Builds an int8 ONNX graph from the safetensors weights of a BERT, RoBERTa or DeBERTa model.

A graph takes one unpadded sequence. Activations are quantised from their own range, so in a batch a text's
score would depend on its companions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from attestmem.models.heads import HEADS
from attestmem.models.layout import MOST_TOKENS, classifier_names, distance_rows, first_position
from attestmem.models.roles import ModelRole
from attestmem.models.weights import Weights

# With seven bits, no sum of two products overflows on x86 without VNNI. With eight, ONNX Runtime has to take
# a way round that is half as fast.
_LARGEST_WEIGHT = 63
# What an entailment base calls the outputs of the head `entailment`.
_VERDICTS = ("entailment", "contradiction", "neutral")
_ABSOLUTE = ("bert", "roberta", "xlm-roberta")
# DeBERTa has many variants. These are the settings of its third version.
_DEBERTA = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "type_vocab_size": 0,
}


def build(weights: Weights, config: Mapping[str, Any], role: ModelRole) -> bytes:
    """The serialised graph. Its inputs are `ids` and `types`, each of shape (1, tokens).

    An embedder gives its token `states`, a re-ranker its `logit`, and a reader each token's start and end
    logits as `ends`. A model that was trained to judge gives both, and the logits of each of `HEADS`.
    """
    family = config.get("model_type")
    relative = _DEBERTA.items() <= config.items() and not config.get("conv_kernel_size")
    if not (relative or family in _ABSOLUTE) or config.get("hidden_act", "gelu") != "gelu":
        raise ValueError(
            f"only BERT, RoBERTa and DeBERTa v3 models with GELU are supported, and this is {family!r}"
        )
    graph = _RelativeGraph(weights, config) if relative else _Graph(weights, config)
    layers, marks = config["num_hidden_layers"], role == "reader" or "qa_outputs.weight" in weights
    states = graph.embeddings()
    for layer in range(layers):
        first_only = role == "reranker" and not marks and layer == layers - 1
        states = graph.layer(states, layer, first_only=first_only)
    if role == "embedder":
        return graph.finish({"states": states})
    outputs = {"ends": graph.exact_dense(states, "qa_outputs")} if marks else {}
    pooler, head = classifier_names(config)
    if role == "reader" and set(labels := config.get("label2id", {})) == set(_VERDICTS):
        weights.keep_rows(head, [labels[each] for each in _VERDICTS], "entailment")
    if role == "reranker" or f"{head}.weight" in weights:
        pooled = graph.exact_dense(graph.first(states), pooler)
        bent = graph.node("Gelu", pooled, domain="com.microsoft") if relative else graph.node("Tanh", pooled)
        outputs["logit"] = graph.exact_dense(bent, head)
        outputs |= {name: graph.exact_dense(bent, name) for name in HEADS if f"{name}.weight" in weights}
    return graph.finish(outputs)


class _Graph:
    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        self._weight = weights.__getitem__
        self._config = config
        self._heads = config["num_attention_heads"]
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def embeddings(self) -> str:
        kinds = self._weight("embeddings.token_type_embeddings.weight")
        # A model with one segment type ignores the second that a tokenizer may name.
        kinds = np.resize(kinds, (2, kinds.shape[1]))
        places = self._weight("embeddings.position_embeddings.weight")[None, first_position(self._config) :]
        length = self.node("Shape", "ids", start=1)
        placed = self.node("Slice", self._constant(places), self._index(0), length, self._index(1))
        typed = self.node("Add", self._words(), self.node("Gather", self._constant(kinds), "types"))
        return self._normalise(self.node("Add", typed, placed), "embeddings.LayerNorm")

    def layer(self, states: str, number: int, *, first_only: bool) -> str:
        at = f"encoder.layer.{number}"
        parts = self._widen(states, [f"{at}.attention.self.{part}" for part in ("query", "key", "value")])
        mixed = self._attend(parts, at)
        if first_only:
            mixed, states = self.first(mixed), self.first(states)
        attended = self._dense(mixed, f"{at}.attention.output.dense")
        states = self._normalise(self.node("Add", attended, states), f"{at}.attention.output.LayerNorm")
        wide = self.node("Gelu", *self._widen(states, [f"{at}.intermediate.dense"]), domain="com.microsoft")
        (restored,) = self._dense_by_token(wide, wide, [f"{at}.output.dense"])
        return self._normalise(self.node("Add", restored, states), f"{at}.output.LayerNorm")

    def first(self, states: str) -> str:
        return self.node("Slice", states, self._index(0), self._index(1), self._index(1))

    def exact_dense(self, states: str, name: str) -> str:
        product = self.node("MatMul", states, self._constant(self._weight(f"{name}.weight").T))
        return self.node("Add", product, self._constant(self._weight(f"{name}.bias")))

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, list(inputs), [output], **attributes))
        return output

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        self._nodes += [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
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

    def _words(self) -> str:
        table = self._weight("embeddings.word_embeddings.weight").astype(np.float16)
        return self.node("Cast", self.node("Gather", self._constant(table), "ids"), to=TensorProto.FLOAT)

    def _attend(self, parts: list[str], at: str) -> str:
        return self.node("MultiHeadAttention", *parts, domain="com.microsoft", num_heads=self._heads)

    def _widen(self, states: str, names: list[str]) -> list[str]:
        """The layers that take a normalised state."""
        return [self._dense(states, name) for name in names]

    def _dense_by_token(self, states: str, sizes: str, names: list[str]) -> list[str]:
        """Scales each token by itself, as a few are far larger and would leave the others no precision."""
        floor = self._constant(np.array([0.5], np.float32))
        peak = self.node("Add", self.node("ReduceMax", sizes, axes=[-1]), floor)
        level = self.node("Div", states, peak)
        products = (self.node("Mul", self._dense(level, name, bias=False), peak) for name in names)
        shifts = (self._constant(self._weight(f"{name}.bias")) for name in names)
        return [self.node("Add", product, shift) for product, shift in zip(products, shifts, strict=True)]

    def _dense(self, states: str, name: str, *, bias: bool = True) -> str:
        weight = self._weight(f"{name}.weight").T
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-8) / np.float32(_LARGEST_WEIGHT)
        inputs = [states, self._constant(np.rint(weight / scale).astype(np.int8)), self._constant(scale)]
        if bias:
            inputs += ["", self._constant(self._weight(f"{name}.bias"))]
        return self.node("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")

    def _normalise(self, states: str, name: str) -> str:
        gain, shift = (self._constant(self._weight(f"{name}.{part}")) for part in ("weight", "bias"))
        return self.node("LayerNormalization", states, gain, shift, epsilon=self._epsilon)

    def _index(self, *values: int) -> str:
        return self._constant(np.array(values, np.int64))

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name


class _RelativeGraph(_Graph):
    """DeBERTa adds no position to a token. Its attention also matches each token with each distance."""

    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        super().__init__(weights, config)
        table = weights["encoder.rel_embeddings.weight"]
        centred = table - table.mean(axis=1, keepdims=True)
        scaled = centred / np.sqrt(centred.var(axis=1, keepdims=True) + self._epsilon)
        self._distances = scaled * weights["encoder.LayerNorm.weight"] + weights["encoder.LayerNorm.bias"]
        self._scale = (3 * config["hidden_size"] / self._heads) ** -0.5
        length = self.node("Shape", "ids", start=1)
        square = self.node("Concat", length, length, axis=0)
        every = self._constant(distance_rows(MOST_TOKENS, config)[None, None])
        rows = self.node("Slice", every, self._index(0, 0), square, self._index(2, 3))
        # A short text needs few of the table's rows.
        low, high = (
            self.node("Reshape", self.node(k, rows), self._index(1)) for k in ("ReduceMin", "ReduceMax")
        )
        self._needed = (low, self.node("Add", high, self._index(1)), self._index(2))
        rows = self.node("Expand", self.node("Sub", rows, low), self._index(1, self._heads, 1, 1))
        self._rows = (rows, self._flip(rows))

    def embeddings(self) -> str:
        return self._normalise(self._words(), "embeddings.LayerNorm")

    def _attend(self, parts: list[str], at: str) -> str:
        to_place = self._against_distances(parts[0], f"{at}.attention.self.key", self._rows[0])
        from_place = self._against_distances(parts[1], f"{at}.attention.self.query", self._rows[1])
        bias = self.node("Add", to_place, self._flip(from_place))
        settings = {"domain": "com.microsoft", "num_heads": self._heads, "scale": self._scale}
        return self.node("MultiHeadAttention", *parts, "", "", bias, **settings)

    def _widen(self, states: str, names: list[str]) -> list[str]:
        return self._dense_by_token(states, self.node("Abs", states), names)

    def _against_distances(self, tokens: str, name: str, rows: str) -> str:
        projected = self._distances @ self._weight(f"{name}.weight").T + self._weight(f"{name}.bias")
        table = (projected * self._scale).T.reshape(self._heads, -1, len(projected)).astype(np.float32)
        split = self.node("Reshape", tokens, self._index(0, 0, self._heads, -1))
        by_head = self.node("Transpose", split, perm=[0, 2, 1, 3])
        scores = self.node("MatMul", by_head, self.node("Slice", self._constant(table), *self._needed))
        return self.node("GatherElements", scores, rows, axis=3)

    def _flip(self, squares: str) -> str:
        return self.node("Transpose", squares, perm=[0, 1, 3, 2])
