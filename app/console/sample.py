"""Some weeks in the life of an invented bank, made with real calls, for the console's demo."""

import random
from datetime import datetime, timedelta
from itertools import count

from attestmem.ledger.clock import system_clock
from attestmem.ledger.events.requests import RequestKind
from attestmem.memory import Memory
from attestmem.records.grants import ALL
from attestmem.retention.expiry.policy import Policy

DAYS = 36
STAFF = {"privacy officer": "maren.holt", "auditor": "jonas.weil", "owner": "owner"}

_WORKING_MINUTES = 180
_PEOPLE = {
    "C-1041": "Rosa Keller",
    "C-1042": "Tomas Reyl",
    "C-1043": "Ilse Varga",
    "C-1044": "Noor Haddad",
    "C-1045": "Kai Berg",
    "C-1046": "Amara Okafor",
    "C-1047": "Luca Moretti",
    "C-1048": "Sanne de Wit",
    "C-1049": "Piotr Zielak",
}
_ERASED, _CHAT = "C-1049", "rosa.keller@example.org"
_PLANS = ("Everyday", "Premium", "Student")
_POLICY = """
[scopes.accounts]
min_keep = "6 years"

[scopes.chat]
max_age = "90 days"

[scopes.lending]
max_age = "30 days"
review = true
authority = "Records schedule, item 4.2"
"""
_ANSWERED = ("What is the overdraft limit?", "Which account plan does the customer have?")
_UNANSWERED = ("What is the monthly mortgage payment?", "When does the travel insurance end?")
_REQUESTS: tuple[tuple[int, RequestKind, str, str], ...] = (
    (35, "access", "C-1044", "By letter, with a copy of her passport."),
    (26, "erasure", "C-1041", "By e-mail from her registered address. She has closed her account."),
    (18, "rectification", "C-1045", "He says that his overdraft limit is recorded wrongly."),
    (9, "portability", "C-1046", "Through the app, signed in."),
    (5, "erasure", "C-1042", "By telephone, after the security questions."),
)


class PastClock:
    """It runs at the real pace, `behind` the real time."""

    def __init__(self) -> None:
        self.behind = timedelta(days=DAYS)

    def __call__(self) -> datetime:
        return system_clock() - self.behind


def _open_the_bank(memory: Memory) -> None:
    memory.assign_role(STAFF["privacy officer"], "privacy_officer")
    memory.assign_role(STAFF["auditor"], "auditor")
    memory.retention.set_policy(Policy.from_toml(_POLICY))
    for principal, scope, purpose in (
        ("support-agent", "accounts", "Customer support"),
        ("support-agent", "chat", "Customer support"),
        ("lending-agent", "lending", "Credit decisions"),
        ("crm", "chat", "Marketing"),
    ):
        memory.grant(principal, subject=ALL, scope=scope, actions=("read", "write"), purpose=purpose)
    memory.privacy.add_consumer("crm")
    support, lending = memory.acting_as("support-agent"), memory.acting_as("lending-agent")
    for number, (subject, name) in enumerate(_PEOPLE.items()):
        memory.people.register(
            subject, names=[name], identifiers=[f"{name.lower().replace(' ', '.')}@example.org"]
        )
        texts = (
            ("accounts", f"The overdraft limit is {500 + 250 * number:,} EUR."),
            ("accounts", f"The customer has the {_PLANS[number % 3]} account plan."),
            ("chat", "The customer asked how to order a replacement card."),
        )
        support.remember_many({"text": text, "subject": subject, "scope": scope} for scope, text in texts)
        lending.remember(f"The credit score is {640 + 15 * number}.", subject=subject, scope="lending")
    support.remember("The customer wants statements by post.", subject=_CHAT, scope="chat")
    support.remember("He asked whether his aunt Rosa Keller can co-sign.", subject="C-1047", scope="chat")


def _ask(support: Memory, chance: random.Random, ticket: int) -> None:
    subject = chance.choice(list(_PEOPLE))
    question, subject = chance.choices(
        [
            (chance.choice(_ANSWERED), subject),
            (chance.choice(_UNANSWERED), subject),
            ("What is the credit score?", subject),
            (_ANSWERED[0], f"C-{2000 + ticket}"),
        ],
        weights=(14, 3, 2, 1),
    )[0]
    support.recall(question, subject=subject, reference=f"TICKET-{ticket}")


def fill(memory: Memory, clock: PastClock, busiest: int = 8) -> dict[str, str]:
    """Gives a token for each role. `memory` is a new store on this clock, which ends at the present.

    `busiest` is the most recalls in a day.
    """
    chance, tickets = random.Random(7), count(4000)
    _open_the_bank(memory)
    memory.tokens.create("support-agent", label="Contact centre")
    officer, support = memory.acting_as(STAFF["privacy officer"]), memory.acting_as("support-agent")
    for ago in range(DAYS - 1, -1, -1):
        clock.behind = timedelta(days=ago, minutes=_WORKING_MINUTES)
        for _, kind, subject, note in (each for each in _REQUESTS if each[0] == ago):
            officer.privacy.receive(kind, subject=subject, note=note)
        if ago == 21:
            officer.retention.hold(subject="C-1042", scope="accounts", reason="Disputed transfer, claim 2291")
            officer.privacy.fulfil(
                officer.privacy.receive("erasure", subject=_ERASED).id,
                note="The account was opened in error.",
            )
        if ago == 2:
            officer.privacy.receive("objection", subject="C-1048", purpose="Marketing")
        most = busiest if clock().weekday() < 5 else busiest // 3
        minutes = chance.sample(range(_WORKING_MINUTES), chance.randint((most + 1) // 2, most))
        for left in sorted(minutes, reverse=True):
            clock.behind = timedelta(days=ago, minutes=left)
            _ask(support, chance, next(tickets))
    clock.behind = timedelta()
    return {role: memory.tokens.create(name, label="Console").token for role, name in STAFF.items()}
