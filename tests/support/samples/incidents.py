from support.samples import MARK, NOTE, PRINCIPAL, SAMPLES

REGISTER = {"controller": {"name": f"{MARK} Clinic"}}


def in_quarantine(scene):
    scene.memory.quarantine([scene.record], reason=NOTE)
    return {}


def registered(scene):
    scene.memory.audit.set_register(REGISTER)
    return {}


SAMPLES |= {
    "audit.exposure": lambda scene: {"principal": PRINCIPAL},
    "audit.set_register": lambda scene: {"document": REGISTER},
    "quarantine": lambda scene: {"written": [scene.record]},
    "unquarantine": lambda scene: {"written": [scene.record]},
    "quarantined": in_quarantine,
    "audit.register": registered,
    "preview_quarantine": lambda scene: {"written": [scene.record]},
}
