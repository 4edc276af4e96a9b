"""One read, told in plain words."""

from attestmem.audit.trail.checks import CheckEntry
from attestmem.audit.trail.entry import AuditEntry, Returned
from attestmem.audit.wording import BASES, ENDINGS, MEANINGS, RESOLUTIONS, counted, words
from attestmem.ledger.frozen import Frozen

_MOST_LISTED = 10
_ASKED = {
    "recall": "asked a question",
    "get": "asked for a record",
    "history": "asked for a record's history",
    "list": "listed records",
    "export": "exported records",
    "repeat": "repeated a write",
    "review": "reviewed records for a privacy request",
    "brief": "asked for a brief",
    "related": "looked for related records",
    "check": "had an answer checked",
}


class Explanation(Frozen):
    """One read in plain words, and its audit entry."""

    text: str
    entry: AuditEntry

    def __str__(self) -> str:
        return self.text


def _quoted(text: str) -> str:
    # A line break in a user's text would pass for a line of the explanation.
    return '"' + " ".join(text.split()).replace('"', '\\"') + '"'


def _outcome(entry: AuditEntry) -> list[str]:
    if entry.operation == "check":
        return []
    if entry.outcome == "found":
        return ["The store answered."]
    if entry.outcome == "unavailable":
        return [f"This was an outage, not an abstention. {MEANINGS['unavailable']}"]
    if entry.outcome != "no_match":
        return [f"The store abstained: {words(entry.outcome)}. {MEANINGS[entry.outcome]}"]
    if entry.cause is None or entry.basis is None:
        return ["The store abstained. The true cause has not been worked out yet."]
    if entry.basis == "request_lost":
        erased = " It may also have been an erasure." if entry.possibly_erased else ""
        return [
            f"The store abstained. Likely cause: {ENDINGS[entry.cause].lower()}.{erased}",
            f"Basis: {BASES[entry.basis]}",
        ]
    lines = [
        f"The store abstained. True cause: {ENDINGS[entry.cause].lower()}. {MEANINGS[entry.cause]}",
        f"Basis: {BASES[entry.basis]}",
    ]
    if entry.cause in ("not_permitted", "was_erased"):
        lines.append("The caller was not told this. Its reply was the same as for something never stored.")
    if entry.possibly_erased:
        lines.append("The subject had lost records to erasure or expiry, and one may have held the answer.")
    return lines


def _record(given: Returned) -> str:
    line = f"  {given.record} version {given.version}, about subject {given.subject}"
    if given.answerability is None or given.trust is None:
        return line
    return f"{line}, as {words(given.role)}: answerability {given.answerability:.3f}, trust {given.trust:.3f}"


def _returned(entry: AuditEntry) -> list[str]:
    if entry.operation == "check" and not entry.returned:
        return ["There was no evidence that the caller could still see."]
    if not entry.returned:
        named = f" It named the subjects {', '.join(entry.named)}." if entry.named else ""
        return [f"No record was returned.{named}"]
    how = "The evidence was" if entry.operation == "check" else "It returned"
    lines = [f"{how} {counted(len(entry.returned), 'record')}:"]
    lines += map(_record, entry.returned[:_MOST_LISTED])
    if len(entry.returned) > _MOST_LISTED:
        lines.append(f"  and {len(entry.returned) - _MOST_LISTED:,} more, which the audit entry lists.")
    return lines


def _scores(entry: AuditEntry) -> list[str]:
    if entry.threshold is None or entry.outcome == "unavailable":
        return []
    best = (
        f"The best visible record had answerability {entry.answerability:.3f}"
        if entry.answerability
        else "No visible record scored above zero"
    )
    return [
        f"{best}. Evidence needed {entry.threshold:.3f}, and trust of at least {entry.min_trust:.2f}.",
        f"In force: profile {entry.profile}, calibration {entry.calibration_version}, fact rules "
        f"{entry.rules_version}, retention policy {entry.policy_version} (0 is the default).",
    ]


def _requests(check: CheckEntry, but: str | None = None) -> list[str]:
    return [
        f"It was checked against the {read.operation} {read.receipt} of {read.time:%Y-%m-%d %H:%M:%S} UTC, "
        f"whose outcome was {words(read.outcome)}."
        + (f" Its query was {_quoted(read.query)}." if read.query else "")
        for read in check.reads
        if read.receipt != but
    ]


def _verdicts(check: CheckEntry) -> list[str]:
    said = f"The answer was {_quoted(check.answer)}." if check.answer else "The answer's text is not shown."
    lines = [
        f"{said}{f' Its keyed digest is {check.digest}.' if check.digest else ''}",
        f"Verdict: {'supported' if check.supported else 'NOT SUPPORTED'}, on "
        f"{counted(len(check.claims), 'claim')}. Each needed a confidence of {check.threshold:.3f}, by "
        f"calibration {check.calibration_version}.",
    ]
    for claim in check.claims:
        text = _quoted(claim.text) if claim.text else "Characters {} to {}".format(*claim.span)
        by = f", by {', '.join(claim.records)}" if claim.records else ""
        lines.append(f"  {text}: {claim.verdict} (confidence {claim.confidence:.3f}){by}")
    return lines


def _checks(entry: AuditEntry) -> list[str]:
    if entry.operation == "check":
        return _verdicts(entry.checks[0])
    lines = []
    for check in entry.checks:
        lines.append(
            f"An answer was checked on {check.time:%Y-%m-%d at %H:%M:%S} UTC, with receipt {check.receipt}."
        )
        lines += [*_requests(check, but=entry.receipt), *_verdicts(check)]
    return lines


def explain(entry: AuditEntry) -> Explanation:
    about = f" about subject {entry.subject}" if entry.subject else ""
    past = f", as of {entry.as_of:%Y-%m-%d %H:%M:%S} UTC" if entry.as_of else ""
    lines = [
        f"On {entry.time:%Y-%m-%d at %H:%M:%S} UTC, {_quoted(entry.principal)} "
        f"{_ASKED[entry.operation]}{about}{past}."
    ]
    if entry.tried_by is not None:
        lines.append(f"It was a trial in the console, by {_quoted(entry.tried_by)}.")
    if entry.user is not None:
        lines.append(f"It said that it acted for {_quoted(entry.user)}.")
    if entry.token is not None:
        issuer = f" of {_quoted(entry.issuer)}" if entry.issuer else ""
        chain = ", delegated from ".join(map(_quoted, (entry.token, *reversed(entry.delegated_from))))
        lines.append(f"The call came with token {chain}{issuer}.")
    if entry.confined_to is not None:
        whom = ", ".join(f"subject {each}" for each in entry.confined_to) or "no subject that was known"
        lines.append(f"It was confined to {whom}.")
    if entry.reference is not None:
        lines.append(f"Its reference was {_quoted(entry.reference)}.")
    if entry.query is not None:
        lines.append(f"The query was {_quoted(entry.query)}.")
    if entry.emergency:
        lines.append("EMERGENCY ACCESS: only an emergency grant opened what was read.")
    if entry.operation == "check":
        lines += _requests(entry.checks[0])
    lines += [*_outcome(entry), *_returned(entry)]
    if entry.grants:
        lines.append(f"Under {'grant' if len(entry.grants) == 1 else 'grants'} {', '.join(entry.grants)}.")
    lines += [f"Stated purpose: {_quoted(purpose)}." for purpose in entry.purposes]
    lines += [*_scores(entry), *_checks(entry)]
    if entry.resolution:
        lines.append(f"What the caller did next: {RESOLUTIONS[entry.resolution].lower()}.")
    lines.append(f"This is event {entry.position} of the log.")
    return Explanation(text="\n".join(lines), entry=entry)
