"""Erasures and their certificates."""

from attestmem.console.web.sections import Section
from attestmem.console.web.visit import Done, Download, View, Visit

section = Section("Erasures", "/erasures", ("auditor", "privacy_officer"))


@section.page()
def listing(visit: Visit) -> View:
    return View(
        "auditor/erasures", page=visit.memory.retention.erasures_page(newest_first=True, **visit.paging)
    )


@section.action("/open", "Looking for the certificate")
def find(visit: Visit) -> Done:
    found = visit.memory.retention.certificate(visit.required("certificate"))
    return Done(to=visit.link(f"/erasures/{found.id}"))


@section.page("/{id}")
def certificate(visit: Visit) -> View:
    return View("auditor/certificate", certificate=visit.memory.retention.certificate(visit.id))


@section.page("/{id}/note")
def signed_note(visit: Visit) -> Download:
    found = visit.memory.retention.certificate(visit.id)
    return Download(f"certificate-{found.id}.txt", "text/plain", found.note.encode())
