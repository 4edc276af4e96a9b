"""The layouts of released reports. Nothing in this folder changes, as a verifier remakes them byte for byte.

A layout that is not listed in `layouts.json` is today's: it has every table, column and figure, and its page
is `templates/report.html.jinja`. To change what a report holds, raise `LAYOUT` past the released ones first.
"""

import json
from importlib.resources import files

_LAYOUTS = json.loads(files(__name__).joinpath("layouts.json").read_bytes())

COLUMNS: dict[int, dict[str, list[str]]] = {
    int(number): {table: columns.split() for table, columns in layout["columns"].items()}
    for number, layout in _LAYOUTS.items()
}
"""By layout and by table."""
LAST_FIGURE: dict[int, str] = {int(number): layout["last_figure"] for number, layout in _LAYOUTS.items()}
"""A layout has the fields of `Figures` up to this one."""

OPERATIONS = ("recall", "get", "history", "list", "export")
"""The kinds of read that the figures list even where there were none, and likewise the bases."""
BASES = (
    *("hidden_record_answers", "hidden_record_named", "hidden_records_unjudged", "subject_tombstone"),
    *("record_tombstone", "key_tombstone", "query_word_tombstone", "all_records_erased"),
    *("low_answerability", "low_trust", "no_visible_record", "request_lost"),
)
