"""What the pages for a person share: the template engine, dates, and the controller's details."""

import json
import re
from datetime import date, datetime
from functools import partial
from importlib.resources import files
from typing import Any

from babel.dates import format_date
from jinja2 import Environment, StrictUndefined

from attestmem.privacy.languages import Language, duration, translations
from attestmem.records.processing_register import Controller

_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def day(value: date, language: Language) -> str:
    return format_date(value, "long", locale="en_GB" if language == "en" else language)


def _shown(value: Any, language: Language) -> Any:
    if isinstance(value, datetime):
        return f"{day(value.date(), language)}, {value:%H:%M} UTC"
    if isinstance(value, date):
        return day(value, language)
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    # The type is kept, since what gettext gives a template is escaped already.
    return type(value)(_CONTROLS.sub("\ufffd", value)) if isinstance(value, str) else value


def contacts(controller: Controller, language: Language) -> list[tuple[str, str]]:
    _ = translations(language).gettext
    details = [
        (_("Controller"), controller.name),
        (_("Contact"), controller.contact),
        (_("Representative"), controller.representative),
        (_("Data protection officer"), controller.data_protection_officer),
    ]
    return [(label, value) for label, value in details if value]


def render(name: str, language: Language, **values: Any) -> str:
    shown = partial(_shown, language=language)
    environment: Any = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: shown(value),
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
    )
    environment.install_gettext_translations(translations(language), newstyle=True)
    environment.filters |= {"shown": shown, "duration": partial(duration, language=language)}
    template = files(__package__).joinpath(f"{name}.html.jinja").read_text(encoding="utf-8")
    return str(environment.from_string(template).render(language=language, **values))
