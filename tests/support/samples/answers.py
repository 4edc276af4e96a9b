from support.samples import SAMPLES, SUBJECT, TEXT

SAMPLES["check_answer"] = lambda scene: {"answer": TEXT, "receipts": [scene.found.receipt]}
SAMPLES["answer_calibration"] = lambda scene: {}
SAMPLES["evaluate_answers"] = lambda scene: {
    "answers": [{"answer": TEXT, "supported": True, "subject": SUBJECT}]
}
# These need dozens of answers, and give only rates.
SAMPLES["answer_trade_off"] = SAMPLES["fit_answer_calibration"] = None
