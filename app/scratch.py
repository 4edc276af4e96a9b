"""A store that lasts for one evaluation."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from attestmem.config import Config
from attestmem.memory import Memory

if TYPE_CHECKING:
    from attestmem.recall.models import Models

_ABOUT_RECALL = ("embedder", "reranker", "reader", "threads", "profile")


@contextmanager
def scratch_store(models: "Models | None" = None) -> Iterator[Memory]:
    """An empty store in a temporary folder."""
    # The environment may name a real store's database, index and keys, and none of those may be touched.
    settings = {
        name: field.get_default(call_default_factory=True)
        for name, field in Config.model_fields.items()
        if name not in _ABOUT_RECALL
    }
    with (
        TemporaryDirectory(prefix="attestmem-") as folder,
        Memory.open(folder, models=models, **settings) as memory,
    ):
        yield memory
