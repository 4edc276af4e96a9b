"""A package as two files: a page to read, and JSON to import."""

import os
from collections import defaultdict
from pathlib import Path

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.files import durable
from attestmem.privacy.documents import pages
from attestmem.privacy.package import AccessPackage

PAGE, DATA = "package.html", "package.json"


def page(package: AccessPackage) -> str:
    earlier, assessments = defaultdict(list), defaultdict(list)
    for version in package.earlier_versions:
        earlier[version.id].append(version)
    for assessment in package.assessments:
        assessments[assessment.record].append(assessment)
    return pages.render(
        "package",
        package.language,
        package=package,
        contacts=pages.contacts(package.controller, package.language) if package.controller else [],
        earlier=earlier,
        assessments=assessments,
        numbers={record.id: number for number, record in enumerate(package.records, 1)},
        data_file=DATA,
    )


def check_folder(folder: Path, request: str) -> None:
    """One person's package must not replace another's, or be sent along with it."""
    # Found out only afterwards, this would leave a disclosure in the log that never took place.
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InvalidInput(f"{nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise InvalidInput(f"{nearest} cannot be written")
    for path in (folder / PAGE, folder / DATA):
        if path.exists():
            with path.open("rb") as file:
                if request.encode() not in file.read(1024):
                    raise InvalidInput(f"{folder} holds the package of another request; choose a new folder")


def write(package: AccessPackage, folder: Path) -> None:
    """Only the user who writes the files can read them."""
    html = page(package)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        durable.replace(folder / DATA, package.model_dump_json(indent=1).encode() + b"\n")
        durable.replace(folder / PAGE, html.encode())
    except OSError as error:
        raise InvalidInput(f"{folder} cannot be written: {error.strerror}") from None
