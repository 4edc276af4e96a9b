from support.samples import SAMPLES, SUBJECT

SAMPLES["brief"] = lambda scene: {"subject": SUBJECT}
SAMPLES["override"] = lambda scene: {"receipt": scene.found.receipt}
SAMPLES["status"] = lambda scene: {}
SAMPLES["trade_off"] = None  # It needs dozens of questions, and gives only rates.
