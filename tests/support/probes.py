"""What the caller asks of each world, and the transcript of all that it is told."""

import json
import random
import re

from pydantic_core import to_jsonable_python

from attestmem import AttestmemError
from support.worlds import CHAT, FACTS, SUBJECTS

SET_QUESTIONS = [
    "What is the body weight?",
    "What is the blood group?",
    "What is the spoken language?",
    "What was fitted in the bathroom?",
    "What is the shoe size?",
    "What is the safe combination?",
    "What does the lawsuit concern?",
    "Which pharmacy does Ada use?",
    "Who is the dentist?",
    "Who is the optician?",
    "What happened in March 2026?",
]
QUESTIONS = [
    *SET_QUESTIONS,
    *(question for _, question, _ in FACTS.values()),
    *CHAT[:1],
    "postal address dan",
]
# Each matches a record in part, so its score rests on the weights of its terms, in one profile or another.
PARTIAL = [
    "Which language is the shoe size in?",
    "Which pharmacy delivers?",
    "¿Cuál es el language del shoe?",
]
_RANDOM = re.compile(r"[0-9a-f]{32,}")
# The clock stands still within a step, and the log then sets events a microsecond apart.
_MICROSECONDS = re.compile(r"(?<=T\d\d:\d\d:\d\d\.\d{3})\d{3}")


class Transcript:
    """`call(name, **arguments)` goes through one interface, and gives None for a call that it lacks."""

    def __init__(self, world, call):
        self.world, self._call, self._entries = world, call, []

    def __call__(self, name, **arguments):
        self.world.tick(seconds=1)
        arguments = {key: value for key, value in arguments.items() if value is not None}
        try:
            reply = to_jsonable_python(self._call(name, **to_jsonable_python(arguments)))
        except AttestmemError as error:
            reply = {"error": type(error).__name__, "message": str(error)}
        self.note([name, arguments, reply])
        return reply if isinstance(reply, dict) else {}

    def note(self, entry):
        self._entries.append(json.dumps(to_jsonable_python(entry)))

    def lines(self):
        """Each random id becomes its label, or its place in the order of appearance."""
        aliases = {each: label for label, each in self.world.ids.items()}

        def alias(found):
            return aliases.setdefault(found[0], f"id {len(aliases)} of {len(found[0])} digits")

        return [_MICROSECONDS.sub("", _RANDOM.sub(alias, entry)) for entry in self._entries]


def some(rng, choices, count):
    return rng.sample(choices, min(count, len(choices)))


def weighted(ask, queries):
    for query in queries:
        for profile in (None, "fast"):
            ask("recall", query=query, subject="ada", leads=True, profile=profile)


def recalls(ask, seed, count):
    rng, world = random.Random(seed), ask.world
    for question in SET_QUESTIONS:
        ask("recall", query=question, subject="ada", leads=True)
    talk = [{"role": "user", "content": "Who is the dentist?"}, {"role": "assistant", "content": "Dr Cho."}]
    ask(
        "recall",
        query="Is he the dentist?",
        subject="ada",
        leads=True,
        conversation=talk,
        where={"Status": "open"},
    )
    ask("recall", query=SET_QUESTIONS[2])
    ask("recall", query=SET_QUESTIONS[2], subject="dan")
    for subject in some(rng, SUBJECTS, count):
        ask("recall", query=SET_QUESTIONS[2], subject=subject, leads=True)
    weighted(ask, some(rng, PARTIAL, count // 2))
    for _ in range(count):
        reply = ask(
            "recall",
            query=rng.choice(QUESTIONS),
            subject=rng.choice([None, "ada", "ada", "ben", "cy", rng.choice(SUBJECTS)]),
            limit=rng.choice([1, 5, 20]),
            leads=rng.random() < 0.7,
            as_of=rng.choice([None, rng.choice(world.moments)]),
        )
    cited = [world.ids[world.visible[0]], world.ids[world.hidden["another scope"][0]]]
    ask("check_citations", receipt=reply.get("receipt", "none"), ids=cited)


def lookups(ask, seed, count):
    rng, world = random.Random(seed), ask.world
    hidden = [rng.choice(labels) for labels in world.hidden.values()]
    for label in some(rng, world.visible, count // 2) + some(rng, hidden, count):
        ask("get", id=world.ids[label])
        ask("history", id=world.ids[label])
    for subject in (None, *some(rng, SUBJECTS, count)):
        page = ask("records_page", subject=subject, limit=7)
        while page.get("next_cursor"):
            page = ask("records_page", subject=subject, limit=7, cursor=page["next_cursor"])
        ask("fact", subject=subject or "ada", key="language" if subject else "blood")


def writes(ask, name, count):
    """`name` keeps apart the rounds that different interfaces play in the same worlds."""
    world = ask.world
    hidden = some(random.Random(name), [world.ids[labels[-1]] for labels in world.hidden.values()], count)
    fact = {"text": "The spoken language is Czech", "key": "language", "source": "nurse"}
    # Where others have used the same ref: with no grant to read, with none to write, and in another scope.
    for subject, scope in [("ada", "inbox"), ("ada", "legal"), ("dan", "care"), ("ada", "care")][:count]:
        for text in ("The refund amount was 240 EUR", "The refund amount was 240 EUR", "Something else"):
            ask("remember", text=text, subject=subject, scope=scope, ref="shared")
    ask("remember", text="The erased subject is back", subject="eve", scope="public")
    for _ in range(2):
        ask("remember", subject="ada", scope="inbox", idempotency_key=name, **fact)
        mine = ask("remember", subject="ada", scope="care", idempotency_key=name, mentions=["dan"], **fact)
    ask("remember", text="Something else", subject="ada", scope="care", idempotency_key=name)
    ask("remember", subject="ada", scope="care", occurred_at="2020-01-01T00:00:00Z", **fact)
    for expected in (1, 1, 2):
        ask("correct", id=mine["id"], text="The spoken language is Slovak", expected_version=expected)
    for record in hidden:
        ask("correct", id=record, text="Changed", expected_version=7)
        ask("challenge", id=record)
        ask("remember", text="A summary", subject="ada", scope="care", derived_from=[mine["id"], record])
    ask("reverify", id=hidden[0])
    ask("erase", subject="dan")
    ask("history", id=mine["id"])
    ask("recall", query=SET_QUESTIONS[2], subject="ada", leads=True)
