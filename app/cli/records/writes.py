"""The commands that write records, correct them and vouch for them."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import TimeOption, argument, option
from attestmem.cli.records.reads import IdArgument, record_text
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.memory import Memory

Source = Annotated[str | None, option("Who says so. Default: the caller.")]
Why = Annotated[str | None, option("Why.")]
TextArgument = Annotated[str, argument("The text; - reads it from standard input.", "TEXT")]


def _text(text: str) -> str:
    from attestmem.importing import read_text

    return read_text("-").rstrip("\r\n") if text == "-" else text


def _metadata(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        raise InvalidInput('--metadata must be a JSON object, such as {"ward": "B"}') from None


@command("remember")
def remember(
    shared: Shared,
    text: TextArgument,
    subject: Annotated[str, option("Whom the record is about.")],
    scope: Annotated[str, option("Its access label.")] = "default",
    heading: Annotated[str | None, option("What the text stands under, as in Prices > Austria.")] = None,
    key: Annotated[str | None, option("Names a fact, so that a newer value supersedes it.")] = None,
    ref: Annotated[str | None, option("Your own id for it, within the subject and scope.")] = None,
    source: Annotated[str | None, option("Where it comes from.")] = None,
    speaker: Annotated[str | None, option("Who said it.")] = None,
    thread: Annotated[str | None, option("The conversation that it belongs to.")] = None,
    occurred_at: TimeOption = None,
    confidence: Annotated[float | None, option("How sure the source is, from 0 to 1.")] = None,
    metadata: Annotated[str | None, option("A JSON object to keep with it.", "JSON")] = None,
    mentions: Annotated[list[str] | None, option("Another subject that it names. Repeatable.")] = None,
    derived_from: Annotated[list[str] | None, option("A source record. Repeatable.", "ID")] = None,
    replaces: Annotated[list[str] | None, option("A record that it outdates. Repeatable.", "ID")] = None,
    idempotency_key: Annotated[str | None, option("Makes a retry safe.")] = None,
) -> Output:
    """Store a record."""
    fields = {name: value for name, value in locals().items() if name != "shared"}
    from attestmem.inputs.arguments import parse_draft

    # Checked first, so that bad input creates no store.
    draft = parse_draft({**fields, "text": _text(text), "metadata": _metadata(metadata)})
    with shared.open(create=True) as memory:
        record = memory.remember(**dict(draft))
    return record, record_text(record)


@command("correct")
def correct(
    memory: "Memory",
    id: IdArgument,
    text: Annotated[str | None, argument("The new text; - reads it from standard input.", "[TEXT]")] = None,
    expected_version: Annotated[int | None, option("Fail if the record is at another version.")] = None,
    reason: Annotated[str | None, option("Why. Its history shows this.")] = None,
    heading: Annotated[str | None, option("Its corrected heading.")] = None,
    occurred_at: Annotated[str | None, option("Its corrected time.", "TIME")] = None,
    metadata: Annotated[str | None, option("Its corrected metadata.", "JSON")] = None,
    mentions: Annotated[
        list[str] | None, option("A subject that it names. Repeatable.", names=["--mentions", "--mention"])
    ] = None,
) -> Output:
    """Write a record's next version."""
    fields: dict[str, Any] = {"occurred_at": occurred_at, "metadata": _metadata(metadata), "reason": reason}
    record = memory.correct(
        id,
        text and _text(text),
        heading=heading,
        expected_version=expected_version,
        mentions=mentions or None,
        **fields,
    )
    return record, record_text(record)


@command("support")
def support(memory: "Memory", id: IdArgument, source: Source = None, reason: Why = None) -> Output:
    """Vouch for a record, which raises its trust."""
    memory.support(id, source=source, reason=reason)
    return {"id": id, "stance": "support"}, "Supported."


@command("challenge")
def challenge(memory: "Memory", id: IdArgument, source: Source = None, reason: Why = None) -> Output:
    """Dispute a record, which lowers its trust."""
    memory.challenge(id, source=source, reason=reason)
    return {"id": id, "stance": "challenge"}, "Challenged."


@command("reverify")
def reverify(memory: "Memory", id: IdArgument, source: Source = None, reason: Why = None) -> Output:
    """Say that a record still holds, which makes it fresh again."""
    memory.reverify(id, source=source, reason=reason)
    return {"id": id, "stance": "reverify"}, "Re-verified."
