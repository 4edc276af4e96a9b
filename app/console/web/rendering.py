"""Responses: pages from templates, files and redirects, all with the same protective headers."""

import json
import re
from datetime import UTC, date, datetime
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse, RedirectResponse, Response

from attestmem.audit import wording
from attestmem.console.web.context import ROOT, Download, Form, View

FOLDER = Path(__file__).parent.parent
HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}


def _day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


def _moment(value: datetime) -> str:
    value = value.astimezone(UTC)
    return f"{_day(value)}, {value:%H:%M}"


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(ROOT=ROOT, wording=wording, BLANK=Form(), zip=zip)
    templates.filters.update(
        day=_day,
        moment=_moment,
        counted=wording.counted,
        label=lambda code: wording.words(code).capitalize(),
        event=lambda name: re.sub("(?<=[a-z])(?=[A-Z])", " ", name).capitalize(),
        json=partial(json.dumps, ensure_ascii=False),
        number="{:,}".format,
        share="{:.1%}".format,
        score="{:.2f}".format,
    )
    return templates


def page(view: View, status: int = 200, **shared: object) -> Response:
    folder, name = view.template.split("/", 1)
    template = _templates().get_template(f"{folder}/templates/{name}.html.jinja")
    return HTMLResponse(template.render({**shared, **view.values}), status, HEADERS)


def attachment(file: Download) -> Response:
    headers = {**HEADERS, "content-disposition": f'attachment; filename="{file.name}"'}
    return Response(file.content, 200, headers, file.media_type)


def packed(response: Response) -> bytes:
    return json.dumps([response.status_code, dict(response.headers)]).encode() + b"\n" + response.body


def unpacked(kept: bytes) -> Response:
    head, _, body = kept.partition(b"\n")
    return Response(body, *json.loads(head))


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303, HEADERS)
