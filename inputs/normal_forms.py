"""Unicode normalisation in linear time.

`unicodedata.normalize` sorts a run of combining marks in quadratic time, and holds the interpreter's lock
meanwhile. No language needs a run of more than 30 (UAX #15, "Stream-Safe Text Format"), so a longer one is
normalised in pieces.
"""

import re
import unicodedata
from typing import Literal

# `\w` leaves out the marks, but for the two halfwidth sound marks, which decompose into marks.
_LONG_RUN = re.compile(r"((?:[^\w\s\x00-\x7f]|[\uff9e\uff9f]){64})")


def normalize(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _LONG_RUN.split(text))
