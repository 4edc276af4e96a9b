"""The retention policy, and a change to it."""

import difflib

from attestmem.console.web.context import Context, Done, View
from attestmem.console.web.sections import Section
from attestmem.retention.expiry.policy import Policy

section = Section("Policy", "/policy", ("privacy_officer",))


@section.page("", ("GET", "POST"))
def policy(context: Context) -> View:
    """Sent a policy, it shows what that would change. A policy is too long to travel in an address."""
    retention = context.memory.retention
    current = retention.policy()
    if not context.form or context.typed("editing"):
        return View(
            "officer/retention/policy", current=current, versions=retention.policies_page(**context.paging)
        )
    proposed = Policy.from_toml(context.required("policy"))
    change = retention.set_policy(proposed, dry_run=True)
    lines = difflib.ndiff(current.policy.to_toml().splitlines(), proposed.to_toml().splitlines())
    difference = [line for line in lines if not line.startswith("?")]
    return View("officer/retention/policy_change", change=change, difference=difference)


@section.action("/change", "Putting the policy in force")
def put_in_force(context: Context) -> Done:
    policy = Policy.from_toml(context.required("policy"))
    change = context.memory.retention.set_policy(policy, expect=context.confirmed())
    return Done(f"Version {change.version} of the policy is in force.", context.link("/policy"))
