"""The codes of the audit trail in plain words."""

import re
from datetime import datetime

from attestmem.ledger.clock import DAY, SECOND, from_micros

CAUSES = {
    "not_permitted": "Not permitted",
    "was_erased": "Was erased",
    "below_threshold": "Below threshold",
    "nothing_stored": "Nothing stored",
}
ABSTENTIONS = {
    **CAUSES,
    "contested": "Contested",
    "stale": "Stale",
    "needs_clarification": "Needs clarification",
}
ENDINGS = {"found": "Answered", **ABSTENTIONS, "unavailable": "Outage"}
"""How a read can end: its outcome, with `no_match` told apart by its true cause."""

MEANINGS = {
    "found": "Records were returned.",
    "not_permitted": "A record that the caller may not see would have been returned.",
    "was_erased": "The request named something that had been erased.",
    "below_threshold": "The caller could see records, but none was good enough to answer.",
    "nothing_stored": "There was no record that the caller could see in the subjects searched.",
    "contested": "Sources disagreed, and no rule settled which one prevails.",
    "stale": "The only evidence was out of date, or derived from a record since corrected.",
    "needs_clarification": "The question fitted several subjects.",
    "unavailable": "A model, the index or the log failed. This says nothing about what is stored.",
}
BASES = {
    "hidden_record_answers": "The query was run again over all records, and a hidden one answered it.",
    "hidden_record_named": "The request named a record or a subject with records hidden from the caller.",
    "hidden_records_unjudged": "Hidden records existed, but a model failed before it could judge them.",
    "objection_or_restriction": "A record answers, but its subject objected to or restricted that use.",
    "subject_tombstone": "The subject that the request named has a tombstone.",
    "record_tombstone": "The record that the request named was erased or had expired.",
    "key_tombstone": "Words of the query match the fact key of an erased record of this subject.",
    "query_word_tombstone": "Words of the query match the name of an erased subject or record.",
    "all_records_erased": "The subject is still known, but all its records were erased or had expired.",
    "low_answerability": "No visible record reached the calibrated threshold.",
    "low_trust": "A visible record reached the threshold, but was not trusted enough.",
    "no_visible_record": "Nothing visible, hidden or erased matched the request.",
    "request_lost": "A restore lost what was asked, so the cause is inferred from the read's own facts.",
}
RESOLUTIONS = {
    "asked_user": "Asked the user",
    "looked_elsewhere": "Looked elsewhere",
    "escalated": "Escalated",
    "rephrased": "Rephrased",
    "recorded": "Recorded the answer",
    "abandoned": "Gave up",
}
VERDICTS = {
    "supported": "The evidence bears it out.",
    "contradicted": "The evidence says otherwise.",
    "outdated": "It rests on a record that no longer holds.",
    "unsupported": "The evidence does not say so.",
}
"""What the check of an answer can say of a claim."""
WITNESS_PROBLEMS = {
    "unreachable": "It did not answer in time.",
    "busy": "It has been asked too often, and said to wait.",
    "malformed": "It refused the request as malformed.",
    "failed": "It answered with an error.",
    "unknown_origin": "It does not follow this origin. Its operator must accept a restore.",
    "unknown_key": "It does not trust the log's signing key.",
    "other_history": "It has cosigned another history of this log.",
    "bad_reply": "Its reply held no valid cosignature by its key.",
}


_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def shown(text: str) -> str:
    """A user's text, with what would break or reorder a line spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def words(code: object) -> str:
    return str(code).replace("_", " ")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def moment(time: int | str | datetime) -> str:
    """A time in UTC, to the minute."""
    if isinstance(time, int):
        time = from_micros(time)
    return (time if isinstance(time, str) else time.isoformat())[:16].replace("T", " ")


def length(seconds: float) -> str:
    if seconds >= 2 * DAY // SECOND:
        return f"{seconds * SECOND / DAY:,.1f} days".replace(".0 ", " ")
    if seconds >= 7200:
        return f"{seconds / 3600:.1f} hours".replace(".0 ", " ")
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.2f} s"
