"""Random histories, and playing one on the model and the store side by side.

A step is a tuple: the name of a method of both, its arguments, and perhaps a dict of its options.
"""

import random
import tempfile
from collections import Counter
from copy import deepcopy
from math import inf
from pathlib import Path

from oracle.driver import Difference, Driver, same
from oracle.model import Impossible, Model, ids

from support.servers.databases import database_settings

NAMES, SCOPES = ("Ann", "Bea", "Cem", "Dora"), ("chart", "chat", "account")
PRINCIPALS = ("owner", "counsel", "care", "mailer", "clerk", "doctor")
# No maximum is shorter than any minimum, since the store refuses a policy that cuts one short.
RULES = (
    *((inf, 0), (inf, 20), (20, 0), (45, 20), (20, 0, "occurred"), (30, 30, "occurred")),
    *(
        (30, 30, "last_record"),
        (60, 60, "last_record"),
        (30, 30, "last_record", True),
        (30, 0, "last_record"),
    ),
    *((30, 30, "event:closed"), (20, 0, "logged", True)),
)
WEIGHTS = {
    "write": 22,
    "correct": 6,
    "quarantine": 5,
    "read": 3,
    "write_again": 1,
    "finish_import": 1,
    "grant": 2,
    "emergency": 1,
    "revoke": 1,
    "switch_role": 0.7,
    "identify": 1,
    "add_consumer": 2,
    "link": 4,
    "unlink": 4,
    "review": 2,
    "stop": 5,
    "lift": 4,
    "hold": 7,
    "release": 5,
    "erase": 6,
    "take_back": 1.5,
    "mark": 3,
    "set_policy": 1.5,
    "approve": 4,
    "look": 0.5,
    "sweep": 3,
    "wait": 7,
    "back_up": 1,
    "restore": 1,
    "bring_back": 12,
    "confirm_restore": 3,
}


def propose(chance, model, kind, id, names):
    """A step of this kind, which may prove impossible."""

    def pick(choices):
        return chance.choice(list(choices) or [None])

    def maybe(share, **options):
        return options if chance.random() < share else {}

    row, name, scope = pick(model.rows()), pick(names), pick(SCOPES)
    record, by, ago = row and row.id, pick(("owner", "care", "bank")), pick((-10, 3, 25, 50, 100))
    part = pick(({}, {}, {"scope": scope}, {"record": record} if row else {}))
    whose = row.subject[0] if "record" in part else name
    match kind:
        case "write":
            options = (
                maybe(0.3, ago=ago) | maybe(0.25, mentions=(pick(names),)) | maybe(0.3, about=pick(names))
            )
            options |= maybe(0.3, sources=tuple(sorted({record, pick(model.records)}))) if row else {}
            return id, name, scope, options | (maybe(0.12, run="charts", ago=ago) or {"by": by})
        case "correct":
            change = pick(({"text": f"Now {id}"}, {"metadata": id}, {"mentions": (name,)}, {"ago": ago}))
            return record, change | maybe(0.2, metadata=id) | {"by": by}
        case "quarantine":
            row = pick([each for each in model.rows() if each.versions[1:]] + [row] * 2)
            number = chance.randint(1, len(row.versions)) if row else 1
            return row and row.id, number, not (row and row.versions[number - 1].named)
        case "grant":
            terms = maybe(0.6, name=name) | maybe(0.4, scope=scope) | maybe(0.3, days=10)
            return (
                id,
                pick(("clerk", "clerk", "doctor")),
                terms | {"purpose": pick(("Marketing", "Study", None))},
            )
        case "stop":
            purpose = maybe(0.2 if part else 0.5, purpose=pick(("Marketing", "Care", "Study")))
            return id, pick(("objection", "restriction")), whose, part | purpose
        case "review":
            row = pick(each for each in model.rows() if each.versions[0].values["text"].endswith(NAMES))
            return (
                (row.id, row.versions[0].values["text"].split()[-1], not row.reviews) if row else (None, name)
            )
        case "unlink":
            return tuple(each for each, _ in pick(sorted(map(sorted, model.links))) or [(name, 0)] * 2)
        case "approve":
            return (pick(r.id for r in model.rows() if r.spared_by or model.awaits_approval(r)),)
    return {
        "read": (pick(PRINCIPALS),),
        "write_again": (pick([*model.erased, *(row.id for row in model.rows() if row.erasure)]),),
        "finish_import": ("charts",),
        "emergency": (id, name),
        "revoke": (pick(each.id for each in model.grants if each.began),),
        "switch_role": (pick(("bank", "counsel")),),
        "identify": (name, pick(("doctor", "counsel")), pick(("owner", "care"))),
        "add_consumer": (pick(("mailer", "care", "clerk")),),
        "link": (name, pick(names)),
        "lift": (pick(model.requests),),
        "hold": (id, whose, part),
        "release": (pick(each.id for each in model.holds),),
        "erase": (part,) if "record" in part else (name, part),
        "take_back": (record,),
        "mark": (name, pick((None, 5, 25, 100))),
        "set_policy": ({each: pick(RULES) for each in SCOPES},),
        "wait": (pick((2, 9, 23)),),
        "back_up": (id,),
        "restore": (pick(model.backups),),
        "bring_back": (next(iter(model.lost), None),),
    }.get(kind, ())


def call(target, step, *first):
    kind, *arguments = step
    options = arguments.pop() if arguments and isinstance(arguments[-1], dict) else {}
    return getattr(target, kind)(*first, *arguments, **options)


def advance(model, step):
    """Steps are 7 minutes apart, so none falls exactly on the end of a length of time."""
    before, model.sent = dict(model.records), set()
    model.now += 7
    try:
        reply = call(model, step)
    except Impossible:
        model.now -= 7
        raise
    model.erased |= {
        id: row for id, row in before.items() if id not in model.records and id not in model.lost
    }
    return reply


def history(seed, length=100):
    """Each history has a mix of its own, so that some are dense in what is rare in others."""
    chance, model, steps = random.Random(seed), Model(), []
    weights = [weight * chance.choice((0.2, 1, 1, 2.5)) for weight in WEIGHTS.values()]
    weights[0], names = WEIGHTS["write"], NAMES[: chance.randint(2, 4)]
    opening = ["set_policy", "add_consumer", "write", "write", "write"]
    while len(steps) < length:
        kind = opening.pop(0) if opening else chance.choices(list(WEIGHTS), weights)[0]
        step = (kind, *propose(chance, model, kind, f"{kind[0]}{len(steps)}", names))
        try:
            advance(model, step)
        except Impossible:
            continue
        steps.append(step)
    return steps


def view(model):
    found = {"stored": ids(model.rows()), "withdrawn": ids(row for row in model.rows() if row.erasure)}
    found |= {principal: model.seen_by(principal) for principal in PRINCIPALS}
    corrected = [row for row in model.rows() if row.versions[1:] and row.id in found["owner"]]
    found["shown"] = {row.id: (row.shown.values["text"], row.shown.values["metadata"]) for row in corrected}
    return found | {"notices": model.sent}


def check_restore(unbroken, restored, backup, found):
    """The store against the same history without the restore, once that has revisited its erasures too."""
    stayed_open = {principal: unbroken.seen_by(principal) for principal in PRINCIPALS}
    unbroken.carry_out(unbroken.revisit(destroy=True))
    kept = ids(row for row in unbroken.rows() if row.written < unbroken.backups[backup])
    same("destroyed by the restore alone", kept - found["stored"], set())
    for principal in PRINCIPALS[2:]:
        opened = found[principal] - stayed_open[principal] - unbroken.seen_by(principal)
        # The one exception: what a lost record or role had let end may wait for an approval again.
        opened -= ids(restored.with_derived(filter(restored.awaits_approval, restored.rows())))
        same(f"opened to {principal} by the restore alone", opened, set())


def play(steps, database="sqlite", *, verify=False):
    """Raises `Difference` at the first. Passes over impossible steps, and counts the others by kind."""
    model, played = Model(), Counter()
    with tempfile.TemporaryDirectory() as folder, database_settings(database) as settings:
        driver = Driver(model, Path(folder), settings)
        try:
            for number, step in enumerate(steps):
                unbroken = deepcopy(model) if step[0] == "restore" else None
                try:
                    reply = advance(model, step)
                except Impossible:
                    continue
                try:
                    call(driver, step, reply)
                    found = driver.observe(PRINCIPALS)
                    if unbroken:
                        unbroken.now = model.now
                        check_restore(unbroken, model, step[1], found)
                    for what, expected in view(model).items():
                        same(what, found[what], expected)
                except Exception as error:
                    raise Difference(f"step {number}, {step}: {error!r}", number) from error
                played[step[0]] += 1
            if verify:  # That the tables are what a replay of the log gives.
                driver.memory.verify()
        finally:
            driver.memory.close()
    return played


def shrink(steps, database="sqlite"):
    """A shorter history that still differs."""

    def differing(steps):
        try:
            play(steps, database)
        except Difference as difference:
            return steps[: difference.args[1] + 1]
        return None

    if (steps := differing(steps)) is None:
        return []  # It did not repeat, as an outage would not.
    for size in (8, 3, 1):
        for at in reversed(range(0, len(steps) - 1, size)):
            steps = differing(steps[:at] + steps[min(at + size, len(steps) - 1) :]) or steps
    return steps
