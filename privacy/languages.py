"""The languages in which a person is written to. Each but English has a gettext catalogue in `locale/`."""

from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files
from io import BytesIO
from typing import Literal

Language = Literal["en", "de", "fr", "es", "it", "nl", "pl"]

ENGLISH = NullTranslations()


@cache
def translations(language: Language) -> NullTranslations:
    """A catalogue is compiled at first use, so that only its source ships and can be edited in place."""
    if language == "en":
        return ENGLISH
    from babel.messages import mofile, pofile

    compiled = BytesIO()
    with files(__package__).joinpath("locale", f"{language}.po").open("rb") as source:
        mofile.write_mo(compiled, pofile.read_po(source, locale=language))
    compiled.seek(0)
    return GNUTranslations(compiled)


def duration(spelt: str, language: Language) -> str:
    """`spelt` is as a retention policy has it, such as "30 days"."""
    from babel.units import format_unit

    count, unit = spelt.removesuffix("s").split()
    return format_unit(int(count), f"duration-{unit}", locale=language)
