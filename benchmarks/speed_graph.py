"""The embedder's graph as attestmem builds it, beside the same model from Optimum's exporter."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from figures import Figure
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from workload import median_ms, records, seconds

from attestmem.models import files
from attestmem.models.encoder import onnxruntime
from attestmem.models.pins import DEFAULT_EMBEDDER

_EXPORTED = "Xenova/all-MiniLM-L6-v2"
_FORMS = {"the exporter's, in integers": "onnx/model_quantized.onnx", "in floats": "onnx/model.onnx"}


def measure(_: Path) -> Iterator[Figure]:
    """One text at a time on one thread, each graph in turn."""
    folder = files.converted(DEFAULT_EMBEDDER, "embedder", files.digest(DEFAULT_EMBEDDER, "embedder"))
    paths = {"ours": folder / "graph.onnx"} | {n: hf_hub_download(_EXPORTED, f) for n, f in _FORMS.items()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = {name: onnxruntime.InferenceSession(str(path), options) for name, path in paths.items()}
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    times: dict[str, list[float]] = {name: [] for name in sessions}
    for row in records(300, 300):
        ids = np.array([tokenizer.encode(row["text"]).ids])
        exported = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        for name, session in sessions.items():
            inputs = {"ids": ids, "types": 0 * ids} if name == "ours" else exported
            times[name].append(seconds(session.run, None, inputs))
    for name in _FORMS:
        yield Figure("Embedding a turn", "ms", median_ms(times["ours"]), name, median_ms(times[name]))
