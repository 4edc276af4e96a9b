"""The commands that write, read and recall records."""

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, one_line, opened, stderr
from attestmem.cli.engineer.imports import import_
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.access.lineage import Record
    from attestmem.recall.results import Evidence, Result

IdArgument = Annotated[str, typer.Argument(metavar="ID", help="The record's id.")]
TextArgument = Annotated[
    str, typer.Argument(metavar="TEXT", help="The text; - reads it from standard input.")
]
SubjectOption = Annotated[str | None, typer.Option(help="Only this subject.")]


def _text(text: str) -> str:
    from attestmem.importing import read_text

    return read_text("-").rstrip("\r\n") if text == "-" else text


def _metadata(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        raise InvalidInput('--metadata must be a JSON object, such as {"ward": "B"}') from None


def _row(record: "Record") -> str:
    labels = one_line(" ".join(filter(None, (record.subject, record.scope, record.ref, record.key))))
    successor = "a later version" if record.superseded_by == record.id else record.superseded_by
    state = f" (superseded by {successor})" if successor else ""
    return f"{record.id} v{record.version}{state} [{labels}] {one_line(record.text)}"


def remember(
    text: TextArgument,
    subject: Annotated[str, typer.Option(help="Whom the record is about.")],
    scope: Annotated[str, typer.Option(help="Its access label.")] = "default",
    key: Annotated[
        str | None, typer.Option(help="Names a fact, so that a newer value supersedes it.")
    ] = None,
    ref: Annotated[str | None, typer.Option(help="Your own id for it, within the subject and scope.")] = None,
    source: Annotated[str | None, typer.Option(help="Where it comes from.")] = None,
    speaker: Annotated[str | None, typer.Option(help="Who said it.")] = None,
    thread: Annotated[str | None, typer.Option(help="The conversation that it belongs to.")] = None,
    occurred_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="ISO 8601; UTC if it has no zone.")
    ] = None,
    confidence: Annotated[float | None, typer.Option(help="How sure the source is, from 0 to 1.")] = None,
    metadata: Annotated[
        str | None, typer.Option(metavar="JSON", help="A JSON object to keep with it.")
    ] = None,
    mentions: Annotated[
        list[str] | None, typer.Option(help="Another subject that it names. Repeatable.")
    ] = None,
    derived_from: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A source record. Repeatable.")
    ] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="Makes a retry safe.")] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store a record."""
    fields = {
        name: value for name, value in locals().items() if name not in ("store", "principal", "as_json")
    }
    from attestmem.inputs.arguments import parse_draft

    # Checked first, so that bad input creates no store.
    draft = parse_draft({**fields, "text": _text(text), "metadata": _metadata(metadata)})
    with opened(store, principal, create=True) as memory:
        record = memory.remember(**dict(draft))
    emit(record, as_json, _row(record))


def records(
    subject: SubjectOption = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the current records; with --json, as JSON Lines."""
    with opened(store, principal) as memory:
        for record in memory.records(subject):
            emit(record, as_json, _row(record))


def get(
    id: IdArgument, store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False
) -> None:
    """Show one record."""
    with opened(store, principal) as memory:
        record = memory.get(id)
    emit(record, as_json, _row(record))


def correct(
    id: IdArgument,
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="The new text; - reads it from standard input.")
    ] = None,
    expected_version: Annotated[
        int | None, typer.Option(help="Fail if the record is at another version.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why. Its history shows this.")] = None,
    occurred_at: Annotated[str | None, typer.Option(metavar="TIME", help="Its corrected time.")] = None,
    metadata: Annotated[str | None, typer.Option(metavar="JSON", help="Its corrected metadata.")] = None,
    mentions: Annotated[
        list[str] | None, typer.Option("--mentions", "--mention", help="A subject that it names. Repeatable.")
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a record's next version."""
    fields: dict[str, Any] = {"occurred_at": occurred_at, "metadata": _metadata(metadata), "reason": reason}
    with opened(store, principal) as memory:
        record = memory.correct(
            id, text and _text(text), expected_version=expected_version, mentions=mentions or None, **fields
        )
    emit(record, as_json, _row(record))


def history(
    id: IdArgument, store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False
) -> None:
    """Show every version of a record, oldest first."""
    with opened(store, principal) as memory:
        versions = memory.history(id)
    emit(
        versions,
        as_json,
        "\n".join(f"{each.recorded_at:%Y-%m-%d %H:%M:%S} {_row(each)}" for each in versions),
    )


def _scored(label: str, evidence: "Evidence") -> str:
    record = evidence.record
    scores = (
        f"{evidence.confidence:.2f} = answerability {evidence.answerability:.2f} x trust {evidence.trust:.2f}"
    )
    answer = f", answer: {one_line(evidence.answer)}" if evidence.answer else ""
    shown = record.model_copy(update={"text": f"… {evidence.passage} …"}) if evidence.passage else record
    day = record.occurred_at or record.recorded_at
    return f"{label}: {_row(shown)}\n  dated {day:%Y-%m-%d}, confidence {scores}{answer}"


def _describe(result: "Result") -> str:
    lines: list[str] = [result.outcome]
    match result.outcome:
        case "found":
            lines += [_scored("evidence", each) for each in result.evidence]
            lines += [f"unanswered: {one_line(part.question)}" for part in result.parts if not part.answered]
        case "no_match":
            lines[0] += f" ({result.cause})"
        case "contested":
            lines += [_scored("side", each) for each in result.sides]
        case "stale":
            lines.append(_scored("last known", result.last_known))
        case "needs_clarification":
            lines += [f"option: {one_line(option)}" for option in result.options]
    lines += [_scored("lead", each) for each in result.leads]
    if result.next_step:
        lines.append(f"next step: {result.next_step}")
    return "\n".join([*lines, f"receipt: {result.receipt}"])


def recall(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A question or some keywords.")],
    subject: Annotated[list[str] | None, typer.Option(help="Only this subject. Repeatable.")] = None,
    limit: Annotated[int, typer.Option(help="The most records to give.")] = 5,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help="Answer as the store stood then.")] = None,
    leads: Annotated[
        bool, typer.Option("--leads", help="Also list the best candidates that fell short.")
    ] = False,
    profile: Annotated[str | None, typer.Option(metavar="careful|strict|fast", help="How to judge.")] = None,
    task: Annotated[
        str | None, typer.Option(help="Use the profile that is configured for this task.")
    ] = None,
    asker: Annotated[str | None, typer.Option(help='The speaker whom "I" means.')] = None,
    scope: Annotated[str | None, typer.Option(help="Only records of this scope.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only records from then on.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only records up to then; a date includes its day.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(help="Your ticket or conversation id, for the audit trail.")
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give evidence that answers the query, or say why there is none."""
    arguments = {
        name: value for name, value in locals().items() if name not in ("store", "principal", "as_json")
    }
    arguments["subject"] = subject or None
    with opened(store, principal) as memory:
        result = memory.recall(**arguments)
        emit(result, as_json, _describe(result))
        sys.stdout.flush()
    if result.outcome == "unavailable":
        raise typer.Exit(1)


def brief(
    name: Annotated[str | None, typer.Argument(metavar="SUBJECT", help="Whom it is about.")] = None,
    subject: Annotated[str | None, typer.Option(help="The same, as other commands take it.")] = None,
    max_chars: Annotated[int, typer.Option(help="The most characters to give.")] = 4000,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a subject's current facts and newest records, ready for a prompt."""
    if (name is None) == (subject is None):
        raise InvalidInput("name one subject")
    with opened(store, principal) as memory:
        given = memory.brief(name or subject or "", max_chars=max_chars)
    emit(given, as_json, "\n".join(map(one_line, given.text.splitlines())))
    if not given.complete and not as_json:
        stderr.print("Some records did not fit. Raise --max-chars to see more.")


def _opinion(stance: str, done: str) -> Callable[..., None]:
    def command(
        id: IdArgument,
        source: Annotated[str | None, typer.Option(help="Who says so. Default: the caller.")] = None,
        reason: Annotated[str | None, typer.Option(help="Why.")] = None,
        store: StoreOption = None,
        principal: AsOption = None,
        as_json: JsonOption = False,
    ) -> None:
        with opened(store, principal) as memory:
            getattr(memory, stance)(id, source=source, reason=reason)
        emit({"id": id, "stance": stance}, as_json, done)

    return command


def register(app: typer.Typer) -> None:
    panel = "Records"
    for command in (remember, import_, recall, brief, records, get, correct, history):
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
    for stance, done, purpose in (
        ("support", "Supported.", "Vouch for a record, which raises its trust."),
        ("challenge", "Challenged.", "Dispute a record, which lowers its trust."),
        ("reverify", "Re-verified.", "Say that a record still holds, which makes it fresh again."),
    ):
        app.command(stance, help=purpose, rich_help_panel=panel)(_opinion(stance, done))
