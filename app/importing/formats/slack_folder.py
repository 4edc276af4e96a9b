"""A Slack export: a folder for each channel with a file for each day, beside lists of users and channels."""

import re
from pathlib import Path, PurePath

from attestmem.importing.formats.messengers import slack_name
from attestmem.importing.formats.rows import RowFile
from attestmem.importing.formats.source import Source, open_source
from attestmem.importing.options import ImportOptions

_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")


def split(sources: list[Source], given: Path) -> tuple[list[Source], dict[str, str]]:
    """The files without the export's lists, and the users' names by their ids.

    If only a channel or a day is `given`, the names are still read from the export around it.
    """
    days = [PurePath(each.name) for each in sources if _DAY.fullmatch(PurePath(each.name).name)]
    tops = {day.parent.parent for day in days if day.parent.name}
    lists = [each for each in sources if each.name.endswith(".json") and PurePath(each.name).parent in tops]
    users = [each for each in lists if PurePath(each.name).name == "users.json"]
    if users:
        names = {user: name for each in users for user, name in _names(each).items()}
        return [each for each in sources if each not in lists], names
    around = given.absolute().parent if given.is_dir() else given.absolute().parent.parent
    if days and all((around / name).is_file() for name in ("users.json", "channels.json")):
        with open_source(around / "users.json") as source:
            return sources, _names(source)
    return sources, {}


def _names(source: Source) -> dict[str, str]:
    users = [user for _, user in RowFile(source, ["id"], ImportOptions())]
    source.release()
    return {str(user.get("id")): str(name) for user in users if (name := slack_name(user))}
