from support.samples import SAMPLES, SUBJECT

SAMPLES["brief"] = lambda scene: {"subject": SUBJECT}
SAMPLES["override"] = lambda scene: {"receipt": scene.found.receipt}
