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
from training.batches import Batch, group, pad
from training.integers import IntegerProduct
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
        self._integers = {name: IntegerProduct(self.frozen[f"{name}.weight"]) for name in dense}
        if recipe.rank:
            self._start([*(name for name in dense if dense[name] >= recipe.first_layer), self._pooler])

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

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> Tensor:
        """One unit row for each text."""
        encodings = self._tokenizer.encode_batch(list(texts))
        rows = torch.zeros(len(texts), self.config["hidden_size"])
        for indexes in group(encodings):
            batch = pad([encodings[i] for i in indexes], 0)
            rows[indexes] = functional.normalize((self._states(batch) * batch.real[..., None]).sum(1))
        return rows

    def judge(self, encodings: Sequence[Encoding]) -> dict[str, Tensor]:
        """Each head's logits, with those of answering as `logit` and each token's for the span as `ends`."""
        batch = pad(encodings, self.recipe.passage_side)
        states = self._states(batch)
        pooled = self._dense(states[:, :1], self._pooler)[:, 0]
        pooled = functional.gelu(pooled) if self._relative else pooled.tanh()
        ends = self._head(states, "qa_outputs").masked_fill(~batch.told[..., None], -1e4) * _SHARPNESS
        outputs = {"logit": self._head(pooled, self._classifier)[:, 0], "ends": ends}
        return outputs | {head: self._head(pooled, head) for head in HEADS}

    def save(self, path: Path) -> None:
        """Writes the change as `attestmem.models.weights` reads it."""
        tensors = {name: tensor.detach().half() for name, tensor in self.trained.items()}
        save_file(tensors, path, {"passage_side": str(self.recipe.passage_side)})

    def load(self, path: Path) -> None:
        """A change of lower rank, or with fewer heads, fills a part, and the rest starts afresh."""
        for name, tensor in load_file(path).items():
            self.trained[name].data[tuple(map(slice, tensor.shape))] = tensor

    def _states(self, batch: Batch) -> Tensor:
        """The last layer's state of each token."""
        states = self.frozen["embeddings.word_embeddings.weight"][batch.ids]
        if not self._relative:
            kinds = self.frozen["embeddings.token_type_embeddings.weight"]
            places = self.frozen["embeddings.position_embeddings.weight"][first_position(self.config) :]
            states = states + places[: states.shape[1]] + kinds[batch.types % len(kinds)]
        states = self._normalise(states, "embeddings.LayerNorm")
        for layer in range(self.config["num_hidden_layers"]):
            at = f"encoder.layer.{layer}"
            attended = self._dense(self._attend(states, batch, at), f"{at}.{_DENSE[3]}")
            states = self._normalise(attended + states, f"{at}.attention.output.LayerNorm")
            wide = functional.gelu(self._dense(states, f"{at}.{_DENSE[4]}"))
            states = self._normalise(
                self._dense(wide, f"{at}.{_DENSE[5]}") + states, f"{at}.output.LayerNorm"
            )
        return states

    def _attend(self, states: Tensor, batch: Batch, at: str) -> Tensor:
        def by_head(rows: Tensor, part: str) -> Tensor:
            heads = (self.config["num_attention_heads"], -1)
            return torch.unflatten(self._dense(rows, f"{at}.{part}"), 2, heads).transpose(1, 2)

        query, key, value = (by_head(states, part) for part in _DENSE[:3])
        if not self._relative:
            mixed = functional.scaled_dot_product_attention(query, key, value, batch.real[:, None, None])
            return mixed.transpose(1, 2).flatten(2)
        rows = torch.from_numpy(distance_rows(states.shape[1], self.config))
        table = self.frozen["encoder.rel_embeddings.weight"][None, rows.min() : rows.max() + 1]
        table, rows = self._normalise(table, "encoder.LayerNorm"), rows - rows.min()
        shape = (*query.shape[:2], -1, -1)
        to_place = torch.einsum("bhid,hrd->bhir", query, by_head(table, _DENSE[1])[0]).gather(
            3, rows.expand(shape)
        )
        from_place = torch.einsum("bhid,hrd->bhir", key, by_head(table, _DENSE[0])[0]).gather(
            3, rows.T.expand(shape)
        )
        scores: Tensor = (query @ key.mT + to_place + from_place.mT) / (3 * query.shape[3]) ** 0.5
        mixed = scores.masked_fill(~batch.real[:, None, None], -1e4).softmax(3) @ value
        return mixed.transpose(1, 2).flatten(2)

    def _train(self, name: str, start: Tensor) -> None:
        self.trained[name] = nn.Parameter(start.float())
        self.register_parameter(name.replace(".", "_"), self.trained[name])

    def _dense(self, states: Tensor, name: str) -> Tensor:
        rows = states.flatten(0, 1)
        weight, bias = self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"]
        result = (self._integers[name](rows) if name in self._integers else rows @ weight.T) + bias
        if f"{name}.up" in self.trained:
            down, up = (self.trained[f"{name}.{part}"] for part in ("down", "up"))
            result = result.addmm_(rows @ down.T, up.T)
        return result.view(*states.shape[:2], -1)

    def _head(self, states: Tensor, name: str) -> Tensor:
        return functional.linear(states, self.trained[f"{name}.weight"], self.trained[f"{name}.bias"])

    def _normalise(self, states: Tensor, name: str) -> Tensor:
        gain, shift = self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"]
        return functional.layer_norm(states, gain.shape, gain, shift, self.config["layer_norm_eps"])
