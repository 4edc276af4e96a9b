"""Splits a record into passages that the models can read whole."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate

# Size is counted in ASCII characters. No character but a Hangul syllable, which makes up to three, gives
# more than one token, so a passage and its label fit the embedder's 512 tokens in any script.
_SIZE = 480
_HANGUL_SIZE = 3
# The least that a passage moves on from the last, which keeps 100,000 characters to 1,000 passages.
_STRIDE = 100
_LABEL = 60
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[DMS][rst])(?<!\bMrs)[.!?][\"'”’)\]]*\s+|[。！？؟।]\s*|\n\s*")
_GAP = re.compile(r"\s+|[，、；,;]")


def split(text: str) -> list[tuple[int, int]]:
    """Offsets of passages that cover the text. They end at sentences, and overlap by one where it fits."""
    if text.isascii() and len(text) <= _SIZE:
        return [(0, len(text))]
    sizes = [0, *accumulate(_HANGUL_SIZE if "가" <= character <= "힣" else 1 for character in text)]
    sentences = [match.end() for match in _SENTENCE_END.finditer(text)]
    gaps = [match.end() for match in _GAP.finditer(text)]
    spans: list[tuple[int, int]] = []
    start = reached = 0
    while True:
        furthest = bisect_right(sizes, sizes[start] + _SIZE) - 1
        if furthest >= len(text):
            return [*spans, (start, len(text))]
        least = max(start + _STRIDE, reached + 1)
        if end := _last(sentences, least, furthest):
            following = _last(sentences, start + _STRIDE, end - 1) or end
            # Going back is pointless unless the next sentence then fits as well.
            after = bisect_left(sentences, end + 1)
            if sizes[sentences[after] if after < len(sentences) else len(text)] - sizes[following] > _SIZE:
                following = end
        else:
            # A sentence is cut, so go back a few words, and no name or number is only ever seen in halves.
            end = _last(gaps, max(least, furthest - 40), furthest) or furthest
            following = _last(gaps, max(start + _STRIDE, end - 100), end - 40) or max(
                start + _STRIDE, end - 40
            )
        spans.append((start, end))
        start, reached = following, end


def embedding_text(passage_text: str, *, key: str | None = None, heading: str | None = None) -> str:
    """What the embedder is given for a passage."""
    return (
        (f"{heading}\n" if heading else "") + (f"{key_words(key)[:_LABEL]}: " if key else "") + passage_text
    )


def key_words(key: str) -> str:
    """`billing.postal_address` as words."""
    return re.sub(r"[_.:/]+|(?<=[a-z])(?=[A-Z])", " ", key).strip()


def _last(offsets: list[int], low: int, high: int) -> int | None:
    at = bisect_right(offsets, high)
    return offsets[at - 1] if at and offsets[at - 1] >= low else None
