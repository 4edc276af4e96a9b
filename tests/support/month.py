"""A month at a clinic, scripted so that the true cause of every abstention is known."""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pytest

from attestmem import ALL, Denied, ErasureHeld, ServiceUnavailable
from attestmem.retention.expiry.policy import Policy
from support.standin import StandInModels

START = datetime(2026, 3, 1, 8, tzinfo=UTC)
AGENTS = ("triage-agent", "pharmacy-agent", "discharge-agent")
PATIENTS = tuple(f"Patient-Canary-{number}" for number in range(4))
ERASED, HELD, LATE = "Erased-Canary", "Held-Canary", "Late-Canary"
ASKED = {
    "found": "Which allergy is recorded?",
    "not_permitted": "Which psychiatric diagnosis?",
    "below_threshold": "Which canary vaccinations happened?",
}
CHANCES = {"found": 60, "below_threshold": 14, "not_permitted": 9, "nothing_stored": 6, "was_erased": 4}
CHANCES |= {"contested": 3, "needs_clarification": 3}


class FailingModels(StandInModels):
    down = False

    def embed(self, texts):
        if self.down:
            raise ServiceUnavailable("the model is down")
        return super().embed(texts)


@dataclass
class Month:
    """What the script did, counted as it went."""

    reads: Counter = field(default_factory=Counter)
    """By day of the month, principal and ending."""
    resolutions: Counter = field(default_factory=Counter)
    receipts: dict = field(default_factory=dict)
    certificate: object = None

    def count(self, day=None, principal=None, ending=None):
        wanted = (day, principal, ending)
        return sum(
            count
            for key, count in self.reads.items()
            if all(each in (None, part) for each, part in zip(wanted, key, strict=True))
        )


def _open_the_clinic(memory):
    for patient in (*PATIENTS, ERASED, HELD, LATE):
        about = {"subject": patient, "scope": "clinical"}
        memory.remember_many(
            [
                {"text": f"Allergy recorded: canary feathers, grade {len(patient)}", **about},
                {"text": "Psychiatric diagnosis: canary phobia", "subject": patient, "scope": "psychiatry"},
                {"text": "Blood group: A positive", "key": "blood group", "source": "laboratory", **about},
                {"text": "Blood group: B negative", "key": "blood group", "source": "referral", **about},
            ]
        )
    for agent in AGENTS:
        memory.grant(agent, subject=ALL, scope="clinical", purpose="Treatment of the canary ward")
    memory.remember("Canary visiting hours", subject=PATIENTS[1], scope="visits")
    policy = Policy(scopes={"visits": {"max_age": "14 days"}}, audit={"max_age": "6 years"})
    memory.retention.set_policy(policy, confirm=True)
    memory.assign_role("internal-audit", "auditor")
    memory.assign_role("privacy-office", "privacy_officer")


def _ask(agent, ending, patient):
    if ending == "needs_clarification":
        return agent.recall(ASKED["found"])
    if ending == "contested":
        return agent.recall("Which blood group?", subject=patient)
    subject = {"nothing_stored": "Unknown-Canary", "was_erased": ERASED}.get(ending, patient)
    return agent.recall(ASKED.get(ending, ASKED["found"]), subject=subject)


def live_a_month(memory, clock, models, reads_a_day=3):
    """Takes a store made at `START` with `FailingModels` through March, and leaves the clock on 1 April."""
    month, chance, officer = Month(), random.Random(5), memory.acting_as("privacy-office")

    def read(day, name, ending):
        result = _ask(memory.acting_as(name), ending, chance.choice(PATIENTS))
        month.reads[day, name, ending] += 1
        month.receipts[ending] = result.receipt
        return result

    _open_the_clinic(memory)
    for day in range(1, 32):
        clock.now = max(clock.now, START + timedelta(days=day - 1))
        if day == 1:
            request = officer.privacy.receive("erasure", subject=ERASED, note="A canary asked by letter")
            officer.privacy.fulfil(request.id)
            late = officer.privacy.receive("restriction", subject=LATE, received_on="2026-02-10")
            officer.privacy.receive("access", subject=PATIENTS[1], received_on="2026-02-20")
        elif day == 6:
            hold = officer.retention.hold(subject=HELD, reason="Canary v. Clinic")
            with pytest.raises(ErasureHeld):
                officer.erase(subject=HELD)
            locum = memory.grant("locum", subject=PATIENTS[0], purpose="Covering the canary ward")
        elif day == 12:
            memory.grant_emergency("night-registrar", subject=PATIENTS[2], reason="Canary found unconscious")
            for query in (ASKED["found"], ASKED["not_permitted"]):
                result = memory.acting_as("night-registrar").recall(query, subject=PATIENTS[2])
                month.reads[day, "night-registrar", "found"] += 1
            month.receipts["emergency"] = result.receipt
        elif day == 17:
            officer.privacy.fulfil(late.id)
            memory.audit.recall(
                month.receipts["found"]
            )  # No cause is left to need the model while it is down.
            models.down = True
            for _ in range(1 + reads_a_day // 4):
                read(day, AGENTS[0], "unavailable")
            models.down = False
        elif day == 20:
            officer.retention.release(hold.id)
            officer.retention.hold(subject=PATIENTS[3], reason="Canary inquest", ground="legal_obligation")
            memory.revoke(locum.id)
        elif day == 25:
            wrong = memory.remember("Filed under the wrong canary", subject=PATIENTS[0], scope="notes")
            month.certificate = officer.erase(records=[wrong.id])
            officer.privacy.receive("portability", subject=PATIENTS[0])
            for _ in range(2):
                with pytest.raises(Denied):
                    memory.acting_as(AGENTS[1]).remember("A canary note", subject=PATIENTS[0])
        elif day == 30:
            memory.retention.sweep()
        busy = (0.4 if clock.now.weekday() > 4 else 1) * chance.uniform(0.8, 1.25)
        for _ in range(round(reads_a_day * busy)):
            clock.advance(minutes=480 / reads_a_day)
            name = chance.choices(AGENTS, (5, 3, 2))[0]
            (ending,) = chance.choices(list(CHANCES), list(CHANCES.values()))
            result = read(day, name, ending)
            if ending != "found" and chance.random() < 0.7:
                resolution = chance.choice(("asked_user", "asked_user", "looked_elsewhere", "escalated"))
                memory.acting_as(name).resolve(result.receipt, resolution)
                month.resolutions[resolution] += 1
    clock.now = START + timedelta(days=31)
    return month
