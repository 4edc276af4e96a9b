"""The sections of the console, as the menu lists them. Whoever signs in starts at their first."""

from attestmem.console.auditor import activity, erasures, integrity, trail
from attestmem.console.officer import disposal, exposure, grants, holds, notices, people, policy, requests
from attestmem.console.owner import health, roles, tokens, trial

MENU = {
    "Store": (health.section, tokens.section, roles.section, trial.section),
    "Privacy": (requests.section, people.section, notices.section, grants.section, exposure.section),
    "Retention": (holds.section, disposal.section, policy.section),
    "Audit": (activity.section, trail.section, erasures.section, integrity.section),
}
