"""The retention policy, and a change to it."""

import difflib

from attestmem.console.web.context import Context, Done, View
from attestmem.console.web.sections import Section
from attestmem.retention.expiry.policy import Policy

section = Section("Policy", "/policy", ("privacy_officer",))


def _edit_of(version: int) -> str:
    return f"policy-edit-{version}"


@section.page()
def policy(context: Context) -> View:
    """The session keeps the last edit of the version in force, so that Back from its preview finds it."""
    retention = context.memory.retention
    current = retention.policy()
    edit, versions = (
        context.session.kept(_edit_of(current.version)),
        retention.policies_page(**context.paging),
    )
    return View("officer/retention/policy", current=current, versions=versions, edit=edit and edit.decode())


@section.action("/preview", "Reading the policy")
def propose(context: Context) -> Done:
    Policy.from_toml(text := context.required("policy"))
    version = context.memory.retention.policy().version
    context.session.keep(_edit_of(version), text.encode())
    return Done(to=context.link("/policy/change", proposed=context.remember([version, text])))


@section.action("/discard", "Discarding the edit")
def discard(context: Context) -> Done:
    context.session.take(_edit_of(context.memory.retention.policy().version))
    return Done("The edit is discarded.")


@section.page("/change")
def preview(context: Context) -> View | Done:
    retention = context.memory.retention
    current, (version, text) = retention.policy(), context.remembered("proposed") or (None, "")
    if version != current.version:
        return Done(
            "That preview is of an earlier version. This is the one in force.", context.link("/policy")
        )
    proposed = Policy.from_toml(text)
    if (change := context.attempt(lambda: retention.set_policy(proposed, dry_run=True))) is None:
        return policy(context)
    lines = difflib.ndiff(current.policy.to_toml().splitlines(), proposed.to_toml().splitlines())
    difference = [line for line in lines if not line.startswith("?")]
    return View("officer/retention/policy_change", change=change, difference=difference, text=text)


@section.action("/change", "Putting the policy in force")
def put_in_force(context: Context) -> Done:
    policy = Policy.from_toml(context.required("policy"))
    change = context.memory.retention.set_policy(policy, expect=context.confirmed())
    context.session.take(_edit_of(change.version))
    return Done(f"Version {change.version} of the policy is in force.", context.link("/policy"))
