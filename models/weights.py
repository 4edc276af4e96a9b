"""A model's weights by name, with a trained change merged in."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from attestmem.models.layout import plain_name


class Weights:
    """A change adds `NAME.up @ NAME.down` to `NAME.weight`. Its other tensors replace or join the base's."""

    def __init__(self, base: Path, change: Path | None = None) -> None:
        self._base = base
        with safe_open(base, "numpy") as file:
            self._stored = {plain_name(name): name for name in file.keys()}  # noqa: SIM118
        self._change: dict[str, NDArray[np.float32]] = {}
        # Whether the passage comes before the question (0) or after it (1).
        self.passage_side = 1
        # How much the best span's score adds to the log-odds of answering.
        self.span_share = 0.0
        if change:
            with safe_open(change, "numpy") as file:
                self._change = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
                self.passage_side = int(file.metadata()["passage_side"])
                self.span_share = float(file.metadata().get("span_share", 0))

    def __contains__(self, name: str) -> bool:
        return name in self._change or name in self._stored

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name in self._change:
            return self._change[name]
        weight, layer = self._unchanged(name), name.removesuffix(".weight")
        if f"{layer}.up" in self._change:
            return weight + self._change[f"{layer}.up"] @ self._change[f"{layer}.down"]
        return weight

    def keep_rows(self, layer: str, rows: list[int], name: str) -> None:
        """Keeps these outputs of one of the base's layers under another name, unless the change has that."""
        for part in ("weight", "bias"):
            self._change.setdefault(f"{name}.{part}", self._unchanged(f"{layer}.{part}")[rows])

    def _unchanged(self, name: str) -> NDArray[np.float32]:
        if name not in self._stored:
            raise ValueError(f"its weights have no {name}, so it is another kind of model")
        # Opened for each tensor, so that the whole file is never in memory at once.
        with safe_open(self._base, "numpy") as file:
            return np.asarray(file.get_tensor(self._stored[name]), np.float32)
