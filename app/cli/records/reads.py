"""The commands that read and recall records."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import ProfileOption, argument, flag, option
from attestmem.cli.output import one_line, stderr
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.access.lineage import Record
    from attestmem.memory import Memory
    from attestmem.recall.results import Evidence, Result

IdArgument = Annotated[str, argument("The record's id.", "ID")]
WhereOption = Annotated[
    str | None, option('Only records whose metadata matches, as in \'{"Status": "shipped"}\'.', "JSON")
]


def _parsed(name: str, written: str | None) -> Any:
    try:
        return None if written is None else json.loads(written)
    except (ValueError, RecursionError):
        raise InvalidInput(f"--{name} must be JSON") from None


def record_text(record: "Record") -> str:
    labels = one_line(" ".join(filter(None, (record.subject, record.scope, record.ref, record.key))))
    successor = "a later version" if record.superseded_by == record.id else record.superseded_by
    state = f" (superseded by {successor})" if successor else ""
    heading = f"({one_line(record.heading)}) " if record.heading else ""
    return f"{record.id} v{record.version}{state} [{labels}] {heading}{one_line(record.text)}"


@command("records")
def records(
    memory: "Memory",
    shared: Shared,
    subject: Annotated[str | None, option("Only this subject.")] = None,
    where: WhereOption = None,
) -> None:
    """List the current records; with --json, as JSON Lines."""
    for record in memory.records(subject, where=_parsed("where", where)):
        shared.emit(record, record_text(record))


@command("get")
def get(memory: "Memory", id: IdArgument) -> Output:
    """Show one record."""
    record = memory.get(id)
    return record, record_text(record)


@command("history")
def history(memory: "Memory", id: IdArgument) -> Output:
    """Show every version of a record, oldest first."""
    versions = memory.history(id)
    return versions, "\n".join(
        f"{each.recorded_at:%Y-%m-%d %H:%M:%S} {record_text(each)}" for each in versions
    )


def _scored(label: str, evidence: "Evidence") -> str:
    record = evidence.record
    scores = (
        f"{evidence.confidence:.2f} = answerability {evidence.answerability:.2f} x trust {evidence.trust:.2f}"
    )
    answer = f", answer: {one_line(evidence.answer)}" if evidence.answer else ""
    # A passage has its heading in it.
    cut = {"text": f"… {evidence.passage} …", "heading": None}
    shown, day = (
        record.model_copy(update=cut if evidence.passage else {}),
        record.occurred_at or record.recorded_at,
    )
    page = f", page {record.metadata['page']}" if "page" in record.metadata else ""
    origin = f" from {one_line(record.source + page)}," if record.source else ""
    replaces = f"\n  replaces {', '.join(evidence.replaces)}" if evidence.replaces else ""
    about = f"{origin} dated {day:%Y-%m-%d}, confidence {scores}{answer}"
    return f"{label}: {record_text(shown)}\n {about}{replaces}"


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


@command("recall")
def recall(
    memory: "Memory",
    shared: Shared,
    query: Annotated[str, argument("A question or some keywords.", "QUERY")],
    subject: Annotated[list[str] | None, option("Only this subject. Repeatable.")] = None,
    limit: Annotated[int, option("The most records to give.")] = 5,
    as_of: Annotated[str | None, option("Answer as the store stood then.", "TIME")] = None,
    leads: Annotated[bool, flag("--leads", "Also list the best candidates that fell short.")] = False,
    profile: ProfileOption = None,
    task: Annotated[str | None, option("Use the profile that is configured for this task.")] = None,
    asker: Annotated[str | None, option('The speaker whom "I" means.')] = None,
    scope: Annotated[str | None, option("Only records of this scope.")] = None,
    since: Annotated[str | None, option("Only records from then on.", "TIME")] = None,
    until: Annotated[str | None, option("Only records up to then; a date includes its day.", "TIME")] = None,
    reference: Annotated[str | None, option("Your ticket or conversation id, for the audit trail.")] = None,
    where: WhereOption = None,
    conversation: Annotated[
        str | None, option("The turns before the query, as a list of objects with role and content.", "JSON")
    ] = None,
) -> None:
    """Give evidence that answers the query, or say why there is none."""
    arguments = {name: value for name, value in locals().items() if name not in ("memory", "shared")}
    arguments |= {name: _parsed(name, arguments[name]) for name in ("where", "conversation")}
    arguments["subject"] = subject or None
    result = memory.recall(**arguments)
    shared.emit(result, _describe(result))
    sys.stdout.flush()
    if result.outcome == "unavailable":
        raise typer.Exit(1)


@command("brief")
def brief(
    shared: Shared,
    name: Annotated[str | None, argument("Whom it is about.", "SUBJECT")] = None,
    subject: Annotated[str | None, option("The same, as other commands take it.")] = None,
    max_chars: Annotated[int, option("The most characters to give.")] = 4000,
) -> None:
    """Give a subject's current facts and newest records, ready for a prompt."""
    if (name is None) == (subject is None):
        raise InvalidInput("name one subject")
    with shared.open() as memory:
        given = memory.brief(name or subject or "", max_chars=max_chars)
    shared.emit(given, "\n".join(map(one_line, given.text.splitlines())))
    if not given.complete and not shared.as_json:
        stderr.print("Some records did not fit. Raise --max-chars to see more.")
