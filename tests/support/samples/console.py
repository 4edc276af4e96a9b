from support.samples import PRINCIPAL, SAMPLES

SAMPLES |= {"audit.activity": lambda scene: {"principal": PRINCIPAL}}
