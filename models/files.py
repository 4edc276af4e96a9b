"""Finds a model's files, checks them against their digest, and keeps the converted graph in a cache."""

import hashlib
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from attestmem.ledger.errors import ServiceUnavailable
from attestmem.models.roles import ModelRole

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_READER = "deepset/roberta-base-squad2"

# Raise this whenever `graph.build` changes, so that cached graphs are built again.
_GRAPH_VERSION = 1
_MODEL = ("config.json", "model.safetensors")
# Older RoBERTa models have the second form.
_TOKENIZERS = (("tokenizer.json",), ("vocab.json", "merges.txt"))
_NEEDED = "config.json, model.safetensors, and tokenizer.json or vocab.json with merges.txt"
_POOLING = "1_Pooling/config.json"


@dataclass(frozen=True)
class Pin:
    revision: str
    digest: str
    tokenizer: tuple[str, ...] = _TOKENIZERS[0]


PINNED = {
    DEFAULT_EMBEDDER: Pin(
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "e94335ea03094cbe337bac9fb1a37541b284dbaca2c05ed3d85dc9ebbfca23e4",
    ),
    DEFAULT_RERANKER: Pin(
        "233902d25c440f23af6f7d6e94d2946bac0bee0a",
        "bf1d74fa0dc67eb0459a1442055cef3d0c0b637175fba92c452e6637b08641e8",
    ),
    DEFAULT_READER: Pin(
        "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
        "1badd629ae87d786c6da9f12985c780da24a23b4e2d7a29c100df49f08c9e052",
        _TOKENIZERS[1],
    ),
}


def cache_folder() -> Path:
    if chosen := os.environ.get("ATTESTMEM_MODEL_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "attestmem" / "models"


def digest(name: str, role: ModelRole) -> str:
    """SHA-256 over the model's configuration, weights and tokenizer. A pinned model is not fetched."""
    if name in PINNED:
        return PINNED[name].digest
    try:
        return _digest(_source(name, role))
    except OSError as error:
        raise ServiceUnavailable(f"The {role} {name} cannot be read: {error}") from error


def converted(name: str, role: ModelRole, expected: str) -> Path:
    """The folder with `graph.onnx`, `probe.onnx`, `tokenizer.json` and `settings.json`, made on first use."""
    folder = cache_folder() / f"{role}-{expected[:32]}-{_GRAPH_VERSION}"
    if folder.is_dir():
        return folder
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            source = _source(name, role)
            if _digest(source) != expected:
                raise ServiceUnavailable(
                    f"The files of the {role} {name} do not match its digest. Remove {source} and try again."
                )
            _convert(source, role, folder)
    return folder


def _convert(source: Path, role: ModelRole, folder: Path) -> None:
    from attestmem.models import graph

    config = json.loads((source / "config.json").read_bytes())
    pooling = json.loads((source / _POOLING).read_bytes()) if (source / _POOLING).is_file() else {}
    settings = {
        "tokens": min(512, config["max_position_embeddings"] - (0 if config["model_type"] == "bert" else 2)),
        "first_token_pooling": bool(pooling.get("pooling_mode_cls_token")),
    }
    contents = {
        "graph.onnx": graph.build(source / "model.safetensors", config, role),
        "probe.onnx": graph.saturation_probe(),
        "tokenizer.json": _tokenizer(source),
        "settings.json": json.dumps(settings).encode(),
    }
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    for file, content in contents.items():
        with (draft / file).open("wb") as out:
            out.write(content)
            out.flush()
            os.fsync(out.fileno())
    draft.rename(folder)


def _tokenizer(source: Path) -> bytes:
    if (source / "tokenizer.json").is_file():
        return (source / "tokenizer.json").read_bytes()
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    tokenizer = Tokenizer(models.BPE.from_file(str(source / "vocab.json"), str(source / "merges.txt")))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    end, start = ((mark, tokenizer.get_vocab()[mark]) for mark in ("</s>", "<s>"))
    tokenizer.post_processor = processors.RobertaProcessing(end, start, add_prefix_space=False)
    return str(tokenizer.to_str()).encode()


def _files(folder: Path) -> tuple[str, ...]:
    """The files that make up the model, or none if any is missing."""
    forms = ((*_MODEL, *tokenizer) for tokenizer in _TOKENIZERS)
    return next((files for files in forms if all((folder / file).is_file() for file in files)), ())


def _digest(source: Path) -> str:
    total = hashlib.sha256()
    for file in _files(source):
        with (source / file).open("rb") as content:
            total.update(hashlib.file_digest(content, "sha256").digest())
    return total.hexdigest()


def _source(name: str, role: ModelRole) -> Path:
    folder = Path(name).expanduser()
    if name in PINNED or not (folder.is_dir() or folder.is_absolute() or name.startswith(".")):
        folder = _download(name, role)
    if not _files(folder):
        raise ServiceUnavailable(f"The {role} {name} must have {_NEEDED}.")
    return folder


def _download(name: str, role: ModelRole) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    def fetch_if_there(file: str, revision: str) -> bool:
        try:
            hf_hub_download(name, file, revision=revision)
        except EntryNotFoundError as error:
            # The same class, as a FileNotFoundError, also reports that the hub is out of reach.
            if isinstance(error, FileNotFoundError):
                raise
            return False
        return True

    pin = PINNED.get(name)
    revision = pin.revision if pin else None
    try:
        cached = try_to_load_from_cache(name, _MODEL[0], revision=revision)
        if isinstance(cached, str) and _files(Path(cached).parent):
            return Path(cached).parent
        print(f"Downloading the {role} {name}; this happens once.", file=sys.stderr)
        folder = Path(hf_hub_download(name, _MODEL[0], revision=revision)).parent
        if role == "embedder" and not pin:
            fetch_if_there(_POOLING, folder.name)
        tokenizer = pin.tokenizer if pin else _TOKENIZERS[not fetch_if_there("tokenizer.json", folder.name)]
        for file in (*tokenizer, _MODEL[1]):
            hf_hub_download(name, file, revision=folder.name)
    except Exception as error:
        raise ServiceUnavailable(
            f"The {role} {name} could not be downloaded ({type(error).__name__}). Check the name and the "
            f"network, or configure a folder that holds its {_NEEDED}."
        ) from error
    return folder
