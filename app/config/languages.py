"""Keeping a store's choice of languages in its config.toml, so that it is made only once."""

import re
from pathlib import Path

from attestmem.ledger.files import durable

_SETTING = re.compile(rb"^[ \t]*languages[ \t]*=.*\n?", re.MULTILINE)


def keep_languages(config_file: Path, languages: str) -> None:
    """Every other line stays as it is. The setting goes first, where no table can claim it."""
    written = config_file.read_bytes()
    if (found := _SETTING.search(written)) is None and languages == "english":
        return
    if found is None or languages.encode() not in found[0]:
        mark = b"\xef\xbb\xbf" * written.startswith(b"\xef\xbb\xbf")
        others = _SETTING.sub(b"", written.removeprefix(mark), count=1)
        durable.replace(config_file, mark + f'languages = "{languages}"\n'.encode() + others)
