"""A BERT, RoBERTa or DeBERTa model in torch, frozen, with a low-rank change that is trained."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from attestmem.models import files
from attestmem.models.heads import HEADS
from attestmem.models.layout import classifier_names, distance_rows, first_position, plain_name
from training.batches import Batch, pad
from training.integers import IntegerProduct
from training.layer import FLOAT, Dense, Layer, normalise, run
from training.recipes import Recipe

_DENSE = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)
_MOST_TOKENS = 256
# The bases' logits run to 10 or more either way. Divided by this, they start near the log-odds of an answer.
_SHARPNESS = 3.0
# The outputs of an entailment base from which those of a new head start.
_AKIN = {
    "supported": "entailment",
    "repeats": "entailment",
    **dict.fromkeys(("contradicted", "replaces", "amends", "disputes"), "contradiction"),
    **dict.fromkeys(("silent", "unrelated", "adds"), "neutral"),
}


class Network(nn.Module):
    """The base, its change and its heads."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.config = json.loads((folder / "config.json").read_bytes())
        self._tokenizer = Tokenizer.from_str(files.tokenizer_json(folder).decode())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self.frozen = {plain_name(n): w.float() for n, w in load_file(folder / "model.safetensors").items()}
        self.trained: dict[str, nn.Parameter] = {}
        self._relative = self.config["model_type"] == "deberta-v2"
        self._pooler, self._classifier = classifier_names(self.config)
        layers = range(self.config["num_hidden_layers"])
        dense = {f"encoder.layer.{layer}.{part}": layer for layer in layers for part in _DENSE}
        self._start([*(name for name in dense if dense[name] >= recipe.first_layer), self._pooler])
        self._layers = [self._layer(f"encoder.layer.{layer}") for layer in layers]

    def _start(self, changed: list[str]) -> None:
        for name in changed:
            rows, columns = self.frozen[f"{name}.weight"].shape
            self._train(f"{name}.down", torch.randn(self.recipe.rank, columns) / columns**0.5)
            self._train(f"{name}.up", torch.zeros(rows, self.recipe.rank))
        labels = self.config["label2id"]
        for part in ("weight", "bias"):
            own = self.frozen[f"{self._classifier}.{part}"] / _SHARPNESS
            known, blank = {name: own[at] for name, at in labels.items()}, torch.zeros_like(own[0])
            answers = known["entailment"] - known["neutral"] if len(own) > 1 else own[0]
            self._train(f"{self._classifier}.{part}", answers[None])
            self._train(f"qa_outputs.{part}", torch.stack([blank, blank]))
            for head, outputs in HEADS.items():
                rows_ = [known.get(_AKIN.get(each), blank) for each in outputs]
                self._train(f"{head}.{part}", torch.stack(rows_) * (1.0 if head == "entailment" else 0.5))

    def encode(self, texts: Sequence[tuple[str, str]]) -> list[Encoding]:
        """Each (question, passage), in the order that the recipe wants."""
        return list(
            self._tokenizer.encode_batch([t[::-1] if self.recipe.passage_first else t for t in texts])
        )

    def judge(self, encodings: Sequence[Encoding]) -> dict[str, Tensor]:
        """Each head's logits, with those of answering as `logit` and each token's for the span as `ends`."""
        batch = pad(encodings, self.recipe.passage_side)
        states = self._states(batch)
        pooled = self._pool(states[:, 0])
        pooled = functional.gelu(pooled) if self._relative else pooled.tanh()
        ends = self._head(states, "qa_outputs").masked_fill(~batch.told[..., None], -1e4)
        marked = self.recipe.span_share * ends.amax(1).sum(1)
        outputs = {"logit": self._head(pooled, self._classifier)[:, 0] + marked, "ends": ends * _SHARPNESS}
        return outputs | {head: self._head(pooled, head) for head in HEADS}

    def save(self, path: Path) -> None:
        """Writes the change as `attestmem.models.weights` reads it."""
        tensors = {name: tensor.detach().half() for name, tensor in self.trained.items()}
        settings = {"passage_side": self.recipe.passage_side, "span_share": self.recipe.span_share}
        save_file(tensors, path, {name: str(value) for name, value in settings.items()})

    def load(self, *paths: Path) -> None:
        """Their mean. A change of lower rank, or with fewer heads, fills a part; the rest starts afresh."""
        changes = [load_file(path) for path in paths]
        for name in changes[0]:
            tensor = torch.stack([each[name].float() for each in changes]).mean(0)
            self.trained[name].data[tuple(map(slice, tensor.shape))] = tensor

    def _states(self, batch: Batch) -> Tensor:
        """The last layer's state of each token."""
        states = self.frozen["embeddings.word_embeddings.weight"][batch.ids]
        if not self._relative:
            kinds = self.frozen["embeddings.token_type_embeddings.weight"]
            places = self.frozen["embeddings.position_embeddings.weight"][first_position(self.config) :]
            states = states + places[: states.shape[1]] + kinds[batch.types % len(kinds)]
        epsilon, distances = self.config["layer_norm_eps"], tuple[Tensor, ...]()
        states = normalise(states, self._base("embeddings.LayerNorm"), epsilon)
        if self._relative:
            rows = torch.from_numpy(distance_rows(states.shape[1], self.config))
            table = self.frozen["encoder.rel_embeddings.weight"][rows.min() : rows.max() + 1]
            distances = normalise(table, self._base("encoder.LayerNorm"), epsilon), rows - rows.min()
        for layer in self._layers:
            states = run(layer, states, batch.real, distances, self.config["num_attention_heads"], epsilon)
        return states.float()

    def _layer(self, at: str) -> Layer:
        def dense(name: str) -> Dense:
            change = tuple(self.trained[n] for n in (f"{name}.down", f"{name}.up") if n in self.trained)
            return Dense(
                IntegerProduct(self.frozen.pop(f"{name}.weight")),
                self.frozen[f"{name}.bias"].to(FLOAT),
                change,
            )

        norms = (self._base(f"{at}.{part}.LayerNorm") for part in ("attention.output", "output"))
        return Layer(*(dense(f"{at}.{part}") for part in _DENSE), *norms)

    def _train(self, name: str, start: Tensor) -> None:
        self.trained[name] = nn.Parameter(start.float())
        self.register_parameter(name.replace(".", "_"), self.trained[name])

    def _pool(self, first: Tensor) -> Tensor:
        down, up = (self.trained[f"{self._pooler}.{part}"] for part in ("down", "up"))
        return functional.linear(first, *self._base(self._pooler)) + first @ down.T @ up.T

    def _head(self, states: Tensor, name: str) -> Tensor:
        return functional.linear(states, self.trained[f"{name}.weight"], self.trained[f"{name}.bias"])

    def _base(self, name: str) -> tuple[Tensor, Tensor]:
        return self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"]
