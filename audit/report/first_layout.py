"""What a bundle of layout 1 has of today's. Such bundles are no longer written, but must still verify.

Their page is `report.html.jinja` without the blocks of `current.html.jinja`. So tables, columns, figures
and blocks can be added freely, as long as what is named here comes out as before.
"""

COLUMNS = {
    name: columns.split()
    for name, columns in {
        "reads": "position time receipt principal operation outcome cause basis possibly_erased resolution "
        "subject returned grants emergency profile confidence answerability threshold min_trust "
        "calibration_version rules_version policy_version as_of",
        "disclosures": "position time receipt principal operation record version subject role answerability "
        "trust emergency",
        "principals": "principal reads found not_permitted was_erased below_threshold nothing_stored "
        "contested stale needs_clarification unavailable denied",
        "denied-calls": "position time principal operation",
        "log-outages": "position time recalls first_at last_at",
        "trail-reads": "position time principal operation read subject",
        "grants": "position granted_at by id principal subject scope actions emergency expires_at revoked_at "
        "reads state",
        "roles": "position assigned_at by principal role removed_at",
        "erasures": "position requested_at by id subject ground was_held started_at certified_at "
        "certificate_position records seconds seconds_unheld state",
        "holds": "position placed_at by id kind subject ground ended_at",
        "requests": "position id kind subject received_on due_on extended_months answered_at closed_at state "
        "refusal erasure recipients_to_notify deadline",
        "sweeps": "position time by policy_version erasure records held queries tombstones audit_days names",
    }.items()
}
"""By table."""

LAST_FIGURE = "timeline"
"""It has the fields of `Figures` up to this one."""

OPERATIONS = ("recall", "get", "history", "list", "export")
"""The kinds of read that the figures list even where there were none, and likewise the bases."""
BASES = (
    *("hidden_record_answers", "hidden_record_named", "hidden_records_unjudged", "subject_tombstone"),
    *("record_tombstone", "key_tombstone", "query_word_tombstone", "all_records_erased"),
    *("low_answerability", "low_trust", "no_visible_record", "request_lost"),
)
