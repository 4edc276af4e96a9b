"""A store that lasts for one evaluation."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from attestmem.config.store import Config
from attestmem.ledger.clock import system_clock
from attestmem.models.inference import Models
from attestmem.runtime.lifetime import Runtime

_ABOUT_RECALL = ("languages", "embedder", "reranker", "reader", "threads", "profile")


@contextmanager
def scratch_runtime(models: Models | None = None) -> Iterator[Runtime]:
    """An empty store in a temporary folder."""
    # The environment may name a real store's database, index and keys, and none of those may be touched.
    settings = {
        name: field.get_default(call_default_factory=True)
        for name, field in Config.model_fields.items()
        if name not in _ABOUT_RECALL
    }
    with TemporaryDirectory(prefix="attestmem-") as folder:
        runtime = Runtime(Path(folder), create=True, clock=system_clock, models=models, settings=settings)
        with closing(runtime):
            yield runtime
