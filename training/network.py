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
from attestmem.models.layout import classifier_names, distance_rows, first_position, plain_name
from training.batches import Batch, group, pad
from training.recipes import Recipe

_DENSE = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)
_LONGEST_ANSWER = 40
_MOST_TOKENS = 256
# The bases' logits run to 10 or more either way. Divided by this, they start near the log-odds of an answer.
_SHARPNESS = 3.0
# bfloat16 is three times as fast where the CPU has instructions for it, and far slower where it has not.
_PRECISION = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Network(nn.Module):
    """The base, its change and its heads.

    A reader judges by how far its best span beats "no answer", and any other base by its classifier.
    """

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.config = json.loads((folder / "config.json").read_bytes())
        self._tokenizer = Tokenizer.from_str(files.tokenizer_json(folder).decode())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        rank = recipe.rank
        stored = load_file(folder / "model.safetensors")
        weights = {plain_name(name): weight for name, weight in stored.items()}
        self.frozen = {name: weight.to(_PRECISION) for name, weight in weights.items()}
        self.trained: dict[str, nn.Parameter] = {}
        self._relative = self.config["model_type"] == "deberta-v2"
        self._pooler, self._classifier = classifier_names(self.config)
        for layer in range(recipe.first_layer, self.config["num_hidden_layers"] if rank else 0):
            for part in _DENSE:
                name = f"encoder.layer.{layer}.{part}"
                rows, columns = weights[f"{name}.weight"].shape
                self._train(f"{name}.down", torch.randn(rank, columns) / columns**0.5)
                self._train(f"{name}.up", torch.zeros(rows, rank))
        for part, shape in (("weight", (2, self.config["hidden_size"])), ("bias", (2,))):
            if (head := weights.get(f"{self._classifier}.{part}")) is not None:
                if len(head) > 1:
                    labels = self.config["label2id"]
                    head = (head[labels["entailment"]] - head[labels["neutral"]])[None]
                self._train(f"{self._classifier}.{part}", head / _SHARPNESS)
            if recipe.spans:
                self._train(
                    f"qa_outputs.{part}", weights.get(f"qa_outputs.{part}", torch.zeros(shape)) / _SHARPNESS
                )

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
            rows[indexes] = functional.normalize((self._states(batch).float() * batch.real[..., None]).sum(1))
        return rows

    def judge(self, encodings: Sequence[Encoding]) -> tuple[Tensor, Tensor | None]:
        """Each pair's log-odds, and each token's logits as the answer's start and as its end."""
        batch = pad(encodings, self.recipe.passage_side)
        states = self._states(batch)
        if not self.recipe.spans:
            return self._classify(states), None
        logits = self._head(states, "qa_outputs")
        inside = logits.masked_fill(~batch.told[..., None], -1e4)
        if f"{self._classifier}.weight" in self.trained:
            return self._classify(states), inside * _SHARPNESS
        spans = inside[:, :, None, 0] + inside[:, None, :, 1]
        allowed = torch.ones(spans.shape[1:], dtype=torch.bool).triu().tril(_LONGEST_ANSWER)
        return spans.masked_fill(~allowed, -1e4).amax((1, 2)) - logits[:, 0].sum(1), inside * _SHARPNESS

    def save(self, path: Path) -> None:
        """Writes the change as `attestmem.models.weights` reads it."""
        tensors = {name: tensor.detach().half() for name, tensor in self.trained.items()}
        save_file(tensors, path, {"passage_side": str(self.recipe.passage_side)})

    def load(self, path: Path) -> None:
        for name, tensor in load_file(path).items():
            self.trained[name].data.copy_(tensor)

    def _states(self, batch: Batch) -> Tensor:
        """The last layer's state of each token."""
        states = self.frozen["embeddings.word_embeddings.weight"][batch.ids]
        if not self._relative:
            kinds = self.frozen["embeddings.token_type_embeddings.weight"]
            places = self.frozen["embeddings.position_embeddings.weight"][first_position(self.config) :]
            states = (states.float() + places[: states.shape[1]] + kinds[batch.types % len(kinds)]).to(
                _PRECISION
            )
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

    def _classify(self, states: Tensor) -> Tensor:
        pooled = self._dense(states[:, :1], self._pooler)
        pooled = functional.gelu(pooled) if self._relative else pooled.tanh()
        return self._head(pooled, self._classifier).flatten()

    def _attend(self, states: Tensor, batch: Batch, at: str) -> Tensor:
        def by_head(rows: Tensor, part: str) -> Tensor:
            heads = (self.config["num_attention_heads"], -1)
            return torch.unflatten(self._dense(rows, f"{at}.{part}"), 2, heads).transpose(1, 2).float()

        query, key, value = (by_head(states, part) for part in _DENSE[:3])
        if not self._relative:
            mixed = functional.scaled_dot_product_attention(query, key, value, batch.real[:, None, None])
            return mixed.transpose(1, 2).to(_PRECISION).flatten(2)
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
        return mixed.transpose(1, 2).to(_PRECISION).flatten(2)

    def _train(self, name: str, start: Tensor) -> None:
        self.trained[name] = nn.Parameter(start.float())
        self.register_parameter(name.replace(".", "_"), self.trained[name])

    def _dense(self, states: Tensor, name: str) -> Tensor:
        rows = states.flatten(0, 1)
        result = functional.linear(rows, self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"])
        if f"{name}.up" in self.trained:
            down, up = (self.trained[f"{name}.{part}"].to(_PRECISION) for part in ("down", "up"))
            result = result.addmm_(rows @ down.T, up.T)
        return result.view(*states.shape[:2], -1)

    def _head(self, states: Tensor, name: str) -> Tensor:
        return functional.linear(states.float(), self.trained[f"{name}.weight"], self.trained[f"{name}.bias"])

    def _normalise(self, states: Tensor, name: str) -> Tensor:
        gain, shift = self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"]
        return functional.layer_norm(states, gain.shape, gain, shift, self.config["layer_norm_eps"])
