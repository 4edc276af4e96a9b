"""The commands that make the projections and the vectors anew."""

from typing import Annotated

import typer

from attestmem.cli.common import DEFAULT_STORE, AsOption, JsonOption, StoreOption, emit, opened, stderr


def rebuild(store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False) -> None:
    """Replay every projection and the index from the log. No model is loaded."""
    with opened(store, principal) as memory:
        done = memory.rebuild()
    emit(done, as_json, f"Replayed {done.events:,} events, and indexed {done.passages:,} passages.")


def reembed(
    languages: Annotated[
        str | None, typer.Option(metavar="english|multilingual", help="Convert the store to these languages.")
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Embed every record anew, after a change of embedder or languages. It can be stopped and run again."""
    from rich.progress import Progress

    from attestmem.memory import Memory

    folder = store or DEFAULT_STORE
    converting = Memory.open(folder, create=False, languages=languages) if languages else None
    with (
        converting or opened(store, embedded=True) as owner,
        Progress(console=stderr, redirect_stdout=False) as bar,
    ):
        memory = owner.acting_as(principal) if principal else owner
        task = bar.add_task("Embedding", total=None)
        count = memory.reembed(lambda done, total: bar.update(task, completed=done, total=total))
        notices = memory.status().notices
    said = " ".join([f"Embedded {count:,} versions anew.", *notices])
    emit({"versions": count}, as_json, said if count else "Every vector already comes from this embedder.")


def register(app: typer.Typer) -> None:
    for command in (rebuild, reembed):
        app.command(rich_help_panel="Upkeep")(command)
