"""The sections of the console, as the menu lists them. Whoever signs in starts at their first."""

from attestmem.console.auditor import activity, erasures, integrity, trail
from attestmem.console.officer import (
    attention,
    disposal,
    exposure,
    grants,
    holds,
    notices,
    packages,
    people,
    policy,
)
from attestmem.console.owner import health, roles, tokens, trial

MENU = {
    "Store": (health.section, tokens.section, roles.section, trial.section),
    "Privacy": (packages.section, people.section, notices.section, grants.section, exposure.section),
    "Retention": (holds.section, disposal.section, policy.section),
    "Audit": (activity.section, trail.section, erasures.section, integrity.section, attention.section),
}
