"""Finds a model's files, checks them against their digest, and keeps the converted graph in a cache."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

from attestmem.ledger.errors import ServiceUnavailable
from attestmem.models.pins import CHANGES, PINNED
from attestmem.models.roles import ModelRole

# Raise this whenever `graph.build` changes, so that cached graphs are built again.
_GRAPH_VERSION = 3
_MODEL = ("config.json", "model.safetensors")
# Older RoBERTa models have the second form.
_TOKENIZERS = (("tokenizer.json",), ("vocab.json", "merges.txt"))
_NEEDED = "config.json, model.safetensors, and tokenizer.json or vocab.json with merges.txt"
_POOLING = "1_Pooling/config.json"


def cache_folder() -> Path:
    if chosen := os.environ.get("ATTESTMEM_MODEL_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "attestmem" / "models"


def digest(name: str, role: ModelRole) -> str:
    """SHA-256 over the configuration, weights, tokenizer and change. A pinned model is not fetched."""
    try:
        return _with_change(PINNED[name].digest if name in PINNED else _digest(source_folder(name, role)))
    except OSError as error:
        raise ServiceUnavailable(f"The {role} {name} cannot be read: {error}") from error


def names_by_digest() -> dict[str, str]:
    """What to call each pinned model in a report, with its change and without."""
    changed = {_with_change(pin.digest): f"{name}, trained as the judge" for name, pin in PINNED.items()}
    return changed | {pin.digest: name for name, pin in PINNED.items()}


def converted(name: str, role: ModelRole, expected: str) -> Path:
    """The folder with `graph.onnx`, `tokenizer.json` and `settings.json`, made on first use."""
    folder = cache_folder() / f"{role}-{expected[:32]}-{_GRAPH_VERSION}"
    if folder.is_dir():
        return folder
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            source = source_folder(name, role)
            base = _digest(source)
            if _with_change(base) != expected:
                raise ServiceUnavailable(
                    f"The files of the {role} {name} do not match its digest. Remove {source} and try again."
                )
            _convert(source, _change(base), role, folder)
    return folder


def _change(base: str) -> Path | None:
    """A change goes by its base's digest, so a default model gets it from a folder too, and no other does."""
    return next((CHANGES / pin.change for pin in PINNED.values() if pin.change and pin.digest == base), None)


def _with_change(base: str) -> str:
    change = _change(base)
    return hashlib.sha256(bytes.fromhex(base) + change.read_bytes()).hexdigest() if change else base


def _convert(source: Path, change: Path | None, role: ModelRole, folder: Path) -> None:
    from attestmem.models import graph, layout
    from attestmem.models.weights import Weights

    config = json.loads((source / "config.json").read_bytes())
    pooling = json.loads((source / _POOLING).read_bytes()) if (source / _POOLING).is_file() else {}
    weights = Weights(source / "model.safetensors", change)
    settings = {
        "tokens": min(layout.MOST_TOKENS, config["max_position_embeddings"] - layout.first_position(config)),
        "first_token_pooling": bool(pooling.get("pooling_mode_cls_token")),
        "passage_side": weights.passage_side,
        "span_share": weights.span_share,
    }
    contents = {
        "graph.onnx": graph.build(weights, config, role),
        "tokenizer.json": tokenizer_json(source),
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


def tokenizer_json(source: Path) -> bytes:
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


def source_folder(name: str, role: ModelRole) -> Path:
    """The folder with the model's own files, which are downloaded if `name` is no folder."""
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
        tokenizer = _TOKENIZERS[not fetch_if_there("tokenizer.json", folder.name)]
        for file in (*tokenizer, _MODEL[1]):
            hf_hub_download(name, file, revision=folder.name)
    except Exception as error:
        raise ServiceUnavailable(
            f"The {role} {name} could not be downloaded ({type(error).__name__}). Check the name and the "
            f"network, or configure a folder that holds its {_NEEDED}."
        ) from error
    return folder
