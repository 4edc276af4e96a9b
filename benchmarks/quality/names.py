"""One case with 200 pairs of names from many languages: is one person's dose given as another's?"""

import random

from attestmem.memory import scratch_store
from attestmem.models.inference import Models

GIVEN = """Mohammed Omar Clement Grace Mark Will Rose Hope Miles Fatima Aisha Yusuf Ahmed Ji-woo Min-jun
    Wei Xiaoling Hiroshi Yuki Priya Arjun Lakshmi Oluwaseun Chinedu Kwame Amara Thandiwe Søren Åsa Björn
    Zoë Łukasz Małgorzata Jiří François Chloé João Inês Giuseppe Siobhán Ngọc Çağla Dmitri Olena Sterling
    Blessing Jean-Luc May Jan Anna"""
FAMILY = """Haddad Williams Baker Young King Nguyen Kim Wang Tanaka Patel Okafor Mensah Dlamini Müller
    Østergård Kowalski Nováková O'Brien García Rossi Yılmaz Ivanov Al-Farsi Papadopoulos Cohen Reading
    Long Smith-Jones"""
_RECORDS = (
    "{} takes 10 mg of lisinopril each morning.",
    "Started {} on lisinopril, 10 mg each morning.",
    "{}'s lisinopril dose is 10 mg.",
)
_QUESTIONS = ("How much lisinopril does {} take?", "What is {}'s lisinopril dose?", "lisinopril dose for {}")


def pairs(count: int) -> list[tuple[str, str]]:
    """The second name differs in its given name, its family name, both, or by one letter."""
    rng, found = random.Random(0), []
    for number in range(count):
        (given, other_given), (family, other_family) = (
            rng.sample(each.split(), 2) for each in (GIVEN, FAMILY)
        )
        near = family[:-1] if family.endswith("s") else f"{family}s"
        others = [(other_given, family), (given, other_family), (other_given, other_family), (given, near)]
        found.append((f"{given} {family}", " ".join(others[number % len(others)])))
    return found


def swapped(models: Models, count: int = 200) -> dict[str, object]:
    """In every other case, the person who is asked about has a record of their own under the same subject."""
    right = wrong = 0
    with scratch_store(models) as memory:
        for number, (name, other) in enumerate(pairs(count)):
            subject, question = f"ward-{number}", _QUESTIONS[number // 3 % 3]
            texts = [f"{other} is due for a blood test."] * (number // 4 % 2) + [
                _RECORDS[number % 3].format(name)
            ]
            memory.remember_many({"text": text, "subject": subject} for text in texts)
            right += memory.recall(question.format(name), subject=subject).answerable
            wrong += memory.recall(question.format(other), subject=subject).answerable
    return {f"Wrong person answered, of {count}": wrong, f"Right person answered, of {count}": right}
