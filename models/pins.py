"""The models that ship as defaults: their revisions and digests, and the trained changes made to them."""

from dataclasses import dataclass
from pathlib import Path

CHANGES = Path(__file__).with_name("changes")

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_READER = "cross-encoder/nli-deberta-v3-base"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
MULTILINGUAL_READER = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
MULTILINGUAL = {
    "embedder": MULTILINGUAL_EMBEDDER,
    "reranker": MULTILINGUAL_RERANKER,
    "reader": MULTILINGUAL_READER,
}


@dataclass(frozen=True)
class Pin:
    """`digest` is of the files on the hub. `change` names the file in `CHANGES` that is merged into them."""

    revision: str
    digest: str
    change: str | None = None


PINNED = {
    DEFAULT_EMBEDDER: Pin(
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "e94335ea03094cbe337bac9fb1a37541b284dbaca2c05ed3d85dc9ebbfca23e4",
    ),
    DEFAULT_RERANKER: Pin(
        "233902d25c440f23af6f7d6e94d2946bac0bee0a",
        "bf1d74fa0dc67eb0459a1442055cef3d0c0b637175fba92c452e6637b08641e8",
        "reranker.safetensors",
    ),
    DEFAULT_READER: Pin(
        "6c749ce3425cd33b46d187e45b92bbf96ee12ec7",
        "4d0a173f185f705547332dfc11f14d20647063011a45b48e032f970c92c95226",
        "reader.safetensors",
    ),
    MULTILINGUAL_EMBEDDER: Pin(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "21f5cb5669f6d089ae69889cae04f21aca308ef78b0e1f01de5c1dc4700bef59",
    ),
    MULTILINGUAL_RERANKER: Pin(
        "1427fd652930e4ba29e8149678df786c240d8825",
        "b831922c79d357fa0d0ef6f3f786a07453560c6ef860b489e74008ebe3f28b1a",
        "multilingual_reranker.safetensors",
    ),
    MULTILINGUAL_READER: Pin(
        "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
        "0f54b88fa976b7c53de09c75bbf0c1f44e239b76aa5a3167e7edfa34ac2982a1",
        "multilingual_reader.safetensors",
    ),
}
