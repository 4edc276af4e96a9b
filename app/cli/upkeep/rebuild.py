"""The commands that make the projections and the vectors anew."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import option
from attestmem.cli.output import progress_bars

if TYPE_CHECKING:
    from attestmem.memory import Memory


@command("rebuild")
def rebuild(memory: "Memory") -> Output:
    """Replay every projection and the index from the log. No model is loaded."""
    done = memory.rebuild()
    return done, f"Replayed {done.events:,} events, and indexed {done.passages:,} passages."


@command("reembed")
def reembed(
    shared: Shared,
    languages: Annotated[
        str | None, option("Convert the store to these languages.", "english|multilingual")
    ] = None,
) -> Output:
    """Embed every record anew, after a change of embedder or languages. It can be stopped and run again."""
    from attestmem.memory import Memory

    converting = Memory.open(shared.folder, create=False, languages=languages) if languages else None
    with converting or Shared(shared.store).open(embedded=True) as owner, progress_bars() as bars:
        memory = owner.acting_as(shared.principal) if shared.principal else owner
        count = memory.reembed(partial(bars, "embedding"))
        notices = memory.status().notices
    said = " ".join([f"Embedded {count:,} versions anew.", *notices])
    return {"versions": count}, said if count else "Every vector already comes from this embedder."
