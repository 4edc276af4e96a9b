"""The named-entity model. It is fetched and loaded at first use, and remembers no input."""

import hashlib
import json
import os
import shutil
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from attestmem.ledger.errors import ServiceUnavailable
from attestmem.models import entities, files

DEFAULT_RECOGNISER = "dslim/bert-base-NER"
_REVISION = "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc"
_DIGEST = "dfaa8186f4ae005f22169db24614593889e1ab077e25e680e133c80be653c16a"
_FILES = ("config.json", "model.safetensors", "vocab.txt", "tokenizer_config.json")


def _download() -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    print(f"Fetching the recogniser {DEFAULT_RECOGNISER}; this happens once.", file=sys.stderr)
    (source,) = {
        Path(hf_hub_download(DEFAULT_RECOGNISER, file, revision=_REVISION)).parent for file in _FILES
    }
    if _digest(source) != _DIGEST:
        raise ValueError(f"its files do not match its digest. Remove {source} and try again")
    return source


def _digest(source: Path) -> str:
    total = hashlib.sha256()
    for file in _FILES:
        with (source / file).open("rb") as content:
            total.update(hashlib.file_digest(content, "sha256").digest())
    return total.hexdigest()


def _restate(source: Path, folder: Path) -> None:
    """Give the model the files of an embedder, whose graph gives each token's state, and its head beside."""
    from safetensors.numpy import save
    from tokenizers import BertWordPieceTokenizer

    from attestmem.models.weights import Weights

    config, weights = (source / "config.json").read_bytes(), Weights(source / "model.safetensors")
    labels = json.loads(config)["id2label"]
    if not (is_person := np.array(["PER" in labels[str(place)] for place in range(len(labels))])).any():
        raise ValueError("it has no label for a person")
    head = {
        "weight": weights["classifier.weight"],
        "bias": weights["classifier.bias"],
        "is_person": is_person,
    }
    lower = json.loads((source / "tokenizer_config.json").read_bytes()).get("do_lower_case", True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "model.safetensors").symlink_to((source / "model.safetensors").resolve())
    (folder / "config.json").write_bytes(config)
    (folder / "head.safetensors").write_bytes(save(head))
    BertWordPieceTokenizer(str(source / "vocab.txt"), lowercase=lower).save(str(folder / "tokenizer.json"))
    (folder / "digest").write_text(files.digest(str(folder.absolute()), "embedder"))


def _tagger(name: str) -> entities.Tagger:
    from filelock import FileLock
    from safetensors.numpy import load_file

    from attestmem.models.encoder import Encoder

    own = None if name == DEFAULT_RECOGNISER else Path(name).expanduser()
    folder = files.cache_folder() / f"names-{(_digest(own) if own else _DIGEST)[:32]}"

    def load() -> entities.Tagger:
        graph = files.converted(str(folder.absolute()), "embedder", (folder / "digest").read_text())
        return entities.Tagger(Encoder(graph), **load_file(folder / "head.safetensors"))

    with suppress(FileNotFoundError, ServiceUnavailable):  # It is not in the cache, or not whole.
        return load()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        _restate(own or _download(), folder)
        return load()


class Recogniser:
    """`name` is the default, or the folder of another BERT model. Safe to share between threads."""

    def __init__(self, name: str = DEFAULT_RECOGNISER) -> None:
        self._name, self._loading = name, threading.Lock()
        self._tagger: entities.Tagger | None = None

    def _load(self) -> entities.Tagger:
        with self._loading:
            if self._tagger is None:
                try:
                    self._tagger = _tagger(self._name)
                except Exception as error:
                    raise ServiceUnavailable(
                        f"The recogniser {self._name} could not be loaded: {error}"
                    ) from error
            return self._tagger

    def find_names(self, texts: Sequence[str]) -> list[list[entities.Span]]:
        """Where each text has a person's name."""
        if not texts:
            return []
        tagger = self._load()
        try:
            return [entities.names_in(tagger, text) for text in texts]
        except Exception as error:
            # The library's own message may quote the text.
            raise ServiceUnavailable(f"The recogniser failed ({type(error).__name__}).") from None


@cache
def shared(folder: str | None = None) -> Recogniser:
    """One for all the stores of a process."""
    return Recogniser(folder or DEFAULT_RECOGNISER)
