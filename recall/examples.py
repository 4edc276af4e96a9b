"""Turns labelled questions into examples to fit on, with a hard negative for each that names its evidence."""

from collections.abc import Callable

from attestmem.recall.calibration import Profile
from attestmem.recall.combining import Example
from attestmem.recall.corpus import Corpus
from attestmem.recall.gate import assess
from attestmem.recall.models import Models
from attestmem.recall.questions import Question


def examples_for(
    question: Question,
    evidence: frozenset[str],
    corpus_without: Callable[[frozenset[str]], Corpus],
    models: Models,
    profile: Profile,
) -> list[Example]:
    """`evidence` holds record ids. `corpus_without` gives what the question may see, less some records."""
    asked = assess(question.question, corpus_without(frozenset()), models, profile)
    if not question.answerable:
        return [Example(asked, False, group=question.wording)]
    examples = [Example(asked, True, evidence, question.wording)]
    if evidence:
        left = assess(question.question, corpus_without(evidence), models, profile)
        examples.append(Example(left, False, group=question.wording, hard_negative=True))
    return examples
