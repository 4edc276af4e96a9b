"""The retention policy, and a change to it."""

import difflib

from attestmem.console.web.sections import Section
from attestmem.console.web.visit import Done, View, Visit, fingerprint
from attestmem.retention.expiry.policy import Policy
from attestmem.retention.expiry.policy_versions import PolicyChange

section = Section("Policy", "/policy", ("privacy_officer",))


def _weighed(visit: Visit) -> tuple[Policy, PolicyChange, str]:
    policy = Policy.from_toml(visit.required("policy"))
    change = visit.memory.retention.set_policy(policy, dry_run=True)
    return policy, change, fingerprint(policy.to_toml(), change)


@section.page("", ("GET", "POST"))
def policy(visit: Visit) -> View:
    """Sent a policy, it shows what that would change. A policy is too long to travel in an address."""
    retention = visit.memory.retention
    current = retention.policy()
    if not visit.form or visit.typed("editing"):
        return View(
            "officer/retention/policy", current=current, versions=retention.policies_page(**visit.paging)
        )
    proposed, change, seen = _weighed(visit)
    lines = difflib.ndiff(current.policy.to_toml().splitlines(), proposed.to_toml().splitlines())
    difference = [line for line in lines if not line.startswith("?")]
    return View("officer/retention/policy_change", change=change, seen=seen, difference=difference)


@section.action("/change", "Putting the policy in force")
def put_in_force(visit: Visit) -> Done:
    policy, _, seen = _weighed(visit)
    visit.require_seen(seen)
    change = visit.memory.retention.set_policy(policy, confirm=True)
    return Done(f"Version {change.version} of the policy is in force.", visit.link("/policy"))
