"""The commands that make the projections and the vectors anew."""

import typer

from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, opened, stderr


def rebuild(store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False) -> None:
    """Replay every projection and the index from the log. No model is loaded."""
    with opened(store, principal) as memory:
        done = memory.rebuild()
    emit(done, as_json, f"Replayed {done.events:,} events, and indexed {done.passages:,} passages.")


def reembed(store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False) -> None:
    """Embed every record anew, after a change of embedder. It can be stopped and run again."""
    from rich.progress import Progress

    with (
        opened(store, principal, embedded=True) as memory,
        Progress(console=stderr, redirect_stdout=False) as bar,
    ):
        task = bar.add_task("Embedding", total=None)
        count = memory.reembed(lambda done, total: bar.update(task, completed=done, total=total))
    said = f"Embedded {count:,} versions anew. Run `attestmem calibrate QUESTIONS` before the next recall."
    emit({"versions": count}, as_json, said if count else "Every vector already comes from this embedder.")


def register(app: typer.Typer) -> None:
    for command in (rebuild, reembed):
        app.command(rich_help_panel="Upkeep")(command)
