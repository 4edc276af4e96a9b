from support.samples import PRINCIPAL, SAMPLES, SUBJECT

SAMPLES["confined_to"] = lambda scene: {"subjects": [SUBJECT]}
SAMPLES["confinement"] = lambda scene: {}
SAMPLES["tokens.delegate"] = lambda scene: {"subjects": [SUBJECT], "minutes": 5, "user": PRINCIPAL}
