from support.samples import MARK, SAMPLES, SUBJECT

NAME, OTHER = f"{MARK} Name", f"{MARK}-other"


def registered(**arguments):
    def sample(scene):
        scene.memory.people.register(SUBJECT, names=[NAME])
        scene.memory.people.link(SUBJECT, OTHER)
        return arguments

    return sample


SAMPLES |= {
    "people.register": registered(subject=SUBJECT, identifiers=[f"{MARK}@example.org"]),
    "people.register_many": registered(rows=[{"subject": OTHER, "names": [NAME]}]),
    "people.get": registered(subject=SUBJECT),
    "people.find": registered(text=NAME),
    "people.link": registered(subject=SUBJECT, other=OTHER),
    "people.unlink": registered(subject=SUBJECT, other=OTHER),
}


def mentioned(scene):
    scene.memory.people.register(SUBJECT, names=[NAME])
    record = scene.memory.remember(f"Came with {NAME}", subject=OTHER)
    return {"request": scene.request("access"), "records": [record.id]}


SAMPLES |= {
    "privacy.search": lambda scene: mentioned(scene) and {"subject": SUBJECT},
    "privacy.review": lambda scene: {"request": mentioned(scene)["request"]},
    "privacy.confirm": mentioned,
    "privacy.dismiss": mentioned,
}


def decided(scene):
    request = scene.request("access")
    (decision,) = scene.memory.privacy.decide(request, "mask", passage=MARK, record=scene.record.id)
    return {"id": request, "decision": decision.id}


SAMPLES |= {
    "people.correct": registered(subject=SUBJECT, wrong=NAME, right=f"{MARK} Other"),
    "people.alike": registered(subject=SUBJECT),
    "privacy.draft": lambda scene: {"id": decided(scene)["id"]},
    "privacy.decide": lambda scene: {"id": scene.request("access"), "action": "mask", "passage": MARK},
    "privacy.undo": decided,
    "privacy.readers": lambda scene: {"subject": SUBJECT},
}
