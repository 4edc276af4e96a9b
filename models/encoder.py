"""One loaded model: its tokenizer and its ONNX Runtime session."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
from tokenizers import Encoding, Tokenizer

onnxruntime.disable_telemetry_events()


class Encoder:
    """Runs one sequence on up to `threads`. Callers run sequences side by side, so none spins when idle."""

    def __init__(self, folder: Path, threads: int = 1) -> None:
        settings = json.loads((folder / "settings.json").read_bytes())
        self.first_token_pooling: bool = settings["first_token_pooling"]
        self.passage_side: int = settings["passage_side"]
        self.span_share: float = settings.get("span_share", 0.0)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._vocabulary: int = self._tokenizer.get_vocab_size()
        self._tokenizer.enable_truncation(settings["tokens"])
        # A record that spells out "[SEP]" or "</s>" is still only text.
        self._tokenizer.encode_special_tokens = True
        # A tokenizer remembers the words that it has split, and they would outlive an erasure.
        if resize := getattr(self._tokenizer.model, "_resize_cache", None):
            resize(0)
        self._session = _session(folder / "graph.onnx", threads)
        self.outputs = [output.name for output in self._session.get_outputs()]

    def rank(self, word: str) -> float:
        """The word's place in the vocabulary, which goes by frequency: from 0, to 1 for one not in it."""
        pieces = self._tokenizer.encode(word, add_special_tokens=False).ids
        return pieces[0] / self._vocabulary if len(pieces) == 1 else 1.0

    def run(self, text: str, passage: str | None = None) -> tuple[Encoding, dict[str, NDArray[np.float32]]]:
        """The tokens of a text, or of a question and its passage, and the graph's outputs by name."""
        texts = (text, passage) if passage is None or self.passage_side else (passage, text)
        encoding = self._tokenizer.encode(*texts)
        inputs = {"ids": np.array([encoding.ids], np.int64), "types": np.array([encoding.type_ids], np.int64)}
        outputs = zip(self.outputs, self._session.run(None, inputs), strict=True)
        return encoding, {name: output[0] for name, output in outputs}


def _session(path: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # A plan is kept for each input length, which costs memory and saves no time.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # On a CPU the fused normalisation is slower than the two steps that it replaces.
    return onnxruntime.InferenceSession(
        str(path), options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
