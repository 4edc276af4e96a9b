"""Rewords a request as hasty or chatty people do. Neither changes what answers it."""

import random
from dataclasses import replace

from training.pairs import Pair

_OPENINGS = (
    "Hi,",
    "Quick one:",
    "Sorry to bother you again.",
    "Morning! Hope you're well.",
    "I'm on the phone to them now, so",
    "Before I forget,",
    "For the handover note:",
    "Can you check something for me?",
    "I'm standing in for a colleague today.",
    "Just so I have it straight,",
    "My manager is asking.",
    "I can't find my notes.",
    "One more thing -",
    "To wrap up for the day,",
    "hey",
)
_CLOSINGS = ("Thanks!", "pls", "No rush.", "Keep it short.", "I need it for a form.", "Thank you so much.")


def disturb(pair: Pair, language: str, chance: random.Random) -> Pair:
    """Most pairs come back as they are."""
    question = pair.question
    if chance.random() < 0.06:
        question = _typo(question, chance)
    if chance.random() < 0.08:
        question = question.lower().rstrip("?.")
    if language == "en" and len(question) < 70:
        if chance.random() < 0.04:
            question = f"{chance.choice(_OPENINGS)} {question}"
        if chance.random() < 0.02:
            question = f"{question} {chance.choice(_CLOSINGS)}"
    return replace(pair, question=question)


def _typo(text: str, chance: random.Random) -> str:
    """One letter of a longer word dropped, doubled or swapped. Names and numbers are left alone."""
    words = text.split(" ")
    places = [i for i, word in enumerate(words) if len(word) > 4 and word.isalpha() and word.islower()]
    if places:
        place = chance.choice(places)
        word = words[place]
        at = chance.randrange(1, len(word) - 1)
        slip = chance.choice((word[at + 1], word[at] * 2 + word[at + 1], word[at + 1] + word[at]))
        words[place] = word[:at] + slip + word[at + 2 :]
    return " ".join(words)
