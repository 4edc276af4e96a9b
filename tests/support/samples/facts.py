from support.samples import SAMPLES, SUBJECT, TEXT

SAMPLES.update(
    set_facts=lambda _: {"rows": [{"text": TEXT, "subject": SUBJECT, "key": "dose"}]},
    delete_facts=lambda _: {"addresses": [{"subject": SUBJECT, "key": "dose"}]},
    related=lambda _: {"text": TEXT, "subject": SUBJECT},
)
