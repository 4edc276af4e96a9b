"""Erasures and their certificates."""

from attestmem.console.web.context import Context, Done, Download, View
from attestmem.console.web.sections import Section

section = Section("Erasures", "/erasures", ("auditor", "privacy_officer"))


@section.page()
def listing(context: Context) -> View:
    return View(
        "auditor/erasures", page=context.memory.retention.erasures_page(newest_first=True, **context.paging)
    )


@section.action("/open", "Looking for the certificate")
def find(context: Context) -> Done:
    found = context.memory.retention.certificate(context.required("certificate"))
    return Done(to=context.link(f"/erasures/{found.id}"))


@section.page("/{id}")
def certificate(context: Context) -> View:
    return View("auditor/certificate", certificate=context.memory.retention.certificate(context.id))


@section.page("/{id}/note")
def signed_note(context: Context) -> Download:
    found = context.memory.retention.certificate(context.id)
    return Download(f"certificate-{found.id}.txt", "text/plain", found.note.encode())
