"""What needs someone to act, and the end of the wait that follows a restore."""

from attestmem.console.web.context import Context, Done, View
from attestmem.console.web.sections import Section

section = Section("Needs attention", "/attention", ("auditor", "privacy_officer"))


@section.page()
def listing(context: Context) -> View:
    return View("officer/attention", items=context.memory.status().attention)


@section.page("/restore")
def restoring(context: Context) -> View | Done:
    if (wait := context.memory.maintenance.confirm_restore(dry_run=True)) is None:
        return Done("No restore waits to be confirmed.", context.link("/attention"))
    return View("officer/restore", wait=wait)


@section.action("/restore", "Confirming the restore")
def confirm_restore(context: Context) -> Done:
    maintenance = context.memory.maintenance
    if wait := maintenance.confirm_restore(dry_run=True):
        context.require_seen(f"{wait.restored_at} {wait.records_due}")
        maintenance.confirm_restore()
    return Done(
        "The restore is confirmed, so retention destroys what is due again.", context.link("/attention")
    )
