from support.samples import PRINCIPAL, SAMPLES, SUBJECT

FAR = "2999-01-01"


def under_review(scene, *, born=True):
    retention = scene.memory.retention
    retention.set_policy({"content": {"keep": {"for": "28 years", "from": "event:born"}, "review": True}})
    if born:
        retention.mark(SUBJECT, "born", on="2020-05-17")
    return {}


SAMPLES |= {
    "retention.mark": lambda _: {"subject": SUBJECT, "event": "born", "on": "2020-05-17"},
    "retention.mark_many": lambda _: {"rows": [{"subject": SUBJECT, "event": "born", "on": "2020-05-17"}]},
    "retention.unmark": lambda scene: under_review(scene) | {"subject": SUBJECT, "event": "born"},
    "retention.marks": lambda scene: under_review(scene) | {"subject": SUBJECT},
    "retention.appoint": lambda _: {"principal": PRINCIPAL},
    "retention.dismiss": lambda _: {"principal": PRINCIPAL},
    "retention.due": lambda scene: under_review(scene) | {"until": FAR},
    "retention.approve": lambda scene: under_review(scene) | {"records": [scene.record.id], "until": FAR},
    "retention.awaiting": lambda scene: under_review(scene, born=False),
    "retention.destructions": lambda _: {},
    "finish_import": lambda _: {"run": SUBJECT},
}
