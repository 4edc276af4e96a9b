from datetime import UTC, datetime

from support.samples import NOTE, PRINCIPAL, SAMPLES, SUBJECT, TEXT

ROW = {"text": TEXT, "subject": SUBJECT, "ref": "again"}
EVER = {"since": datetime(2000, 1, 1, tzinfo=UTC), "until": datetime(2100, 1, 1, tzinfo=UTC)}


def given(**arguments):
    return lambda scene: arguments


def the_record(scene):
    return {"id": scene.record.id}


def the_receipt(scene):
    return {"receipt": scene.found.receipt}


def listed_once(scene):
    scene.hold(), scene.request("access"), scene.memory.erase(subject="someone else")
    return {}


def restricted(scene):
    return {"id": scene.memory.privacy.fulfil(scene.request("restriction")).id}


for name in (
    *("records", "grants", "roles", "roles_page", "rules", "verify", "rebuild", "reembed", "calibration"),
    *("tokens.list", "audit.reads", "audit.statement", "audit.summary", "retention.policy"),
    *("retention.policies", "retention.policies_page", "retention.sweep", "retention.schedule"),
    *("maintenance.verifier_keys", "maintenance.rotate_signing_key", "maintenance.rotate_master_key"),
):
    SAMPLES[name] = given()
SAMPLES |= dict.fromkeys(("get", "history", "history_page", "support", "challenge", "reverify"), the_record)
SAMPLES |= dict.fromkeys(("audit.recall", "audit.explain"), the_receipt)
SAMPLES |= dict.fromkeys(("retention.holds", "retention.erasures", "privacy.requests"), listed_once)
SAMPLES |= {
    "acting_as": given(principal=PRINCIPAL),
    "acting_for": given(user="a user"),
    "remember": given(**ROW),
    "remember_many": given(rows=[ROW]),
    "import_rows": given(rows=[{"number": 1, "origin": "a file", "fields": ROW}]),
    "correct": lambda scene: {"id": scene.record.id, "text": TEXT, "idempotency_key": "once"},
    "recall": given(query="What is the dose?", subject=SUBJECT),
    "check_citations": lambda scene: {"receipt": scene.found.receipt, "ids": [scene.record.id]},
    "resolve": lambda scene: {"receipt": scene.memory.recall("Any pets?").receipt, "resolution": "escalated"},
    "fact": given(subject=SUBJECT, key="dose"),
    "erase_fact": given(subject=SUBJECT, key="dose"),
    "erase": given(subject=SUBJECT),
    "grant": given(principal=PRINCIPAL, subject=SUBJECT),
    "grant_emergency": given(principal=PRINCIPAL, subject=SUBJECT, reason=NOTE),
    "revoke": lambda scene: {"id": scene.memory.grants()[0].id},
    "assign_role": given(principal=PRINCIPAL, role="auditor"),
    "remove_role": given(principal=PRINCIPAL, role="auditor"),
    "set_rules": given(rules=[]),
    "fit_calibration": None,  # It needs hundreds of questions, and always appends the calibration.
    "tokens.create": given(principal=PRINCIPAL),
    "tokens.revoke": lambda scene: {"id": scene.token.id},
    "tokens.identify": lambda scene: {"token": scene.token.token},
    "audit.log": given(**EVER, start=0, end=10),
    "audit.proof": given(position=1),
    "retention.hold": given(subject=SUBJECT, reason=NOTE),
    "retention.release": lambda scene: {"id": scene.hold()},
    "retention.preview": given(subject=SUBJECT),
    "retention.certificate": lambda scene: {"id": scene.memory.erase(subject=SUBJECT).id},
    "retention.set_policy": given(policy={}),
    "privacy.receive": given(kind="access", subject=SUBJECT),
    "privacy.request": lambda scene: {"id": scene.request("access")},
    "privacy.extend": lambda scene: {"id": scene.request("access"), "reason": NOTE, "months": 1},
    "privacy.refuse": lambda scene: {"id": scene.request("access"), "ground": "excessive", "reason": NOTE},
    "privacy.package": lambda scene: {"id": scene.request("access")},
    "privacy.fulfil": lambda scene: {"id": scene.request("restriction")},
    "privacy.lift": restricted,
    "privacy.disclosures": given(subject=SUBJECT),
    "maintenance.backup": lambda scene: {"out": str(scene.folder / "backup")},
}
