"""Each known fault, put back into the store, is caught by a short history that passes without it.

Outside the oracle's reach, and tested in tests/retention/ and tests/recovery/, are the reading of files and
dates, warnings and counts in replies, the command line's prompts, the expiry of audit facts, registered
names, the search for unreviewed mentions, a clock in doubt, a full disk, older formats and speed.
"""

import inspect
import textwrap
from math import inf

import pytest
from oracle.driver import Difference
from oracle.histories import play

from attestmem.access.limits import Limits
from attestmem.access.lineage import Lineage
from attestmem.access.schedules.timetable import Timetable
from attestmem.ledger.events import EVENT_TYPES
from attestmem.privacy import links
from attestmem.projections import notes
from attestmem.projections.tables import quarantine
from attestmem.records import backfill, carrying, returning
from attestmem.recovery.backup import replay
from attestmem.retention.erasure import effect, parting, reach, request, supposed
from attestmem.retention.erasure.preview import Plan
from attestmem.retention.erasure.state import State
from attestmem.retention.expiry import unused_names
from attestmem.retention.expiry.changes import Change
from attestmem.retention.expiry.due import Outlook
from attestmem.retention.notices import stops
from attestmem.retention.notices.audience import Acquaintance


def edited(function, old, new):
    """The function's own source with one phrase replaced, wherever it has been imported."""

    def mutate(monkeypatch):
        source, scope = textwrap.dedent(inspect.getsource(function)), dict(function.__globals__)
        assert source.count(old) == 1, "the code has changed: put the fault in again"
        exec(source.replace(old, new), scope)
        mutant = scope[function.__name__]
        monkeypatch.setattr(function, "__code__", getattr(mutant, "fget", mutant).__code__)

    return mutate


def skipped(owner, name, result=None):
    return lambda monkeypatch: monkeypatch.setattr(owner, name, lambda *_, **__: result)


def lost(event):
    return lambda monkeypatch: monkeypatch.setattr(EVENT_TYPES[event], "after_restore", "lost")


def policy(**rules):
    return "set_policy", {
        "chart": (30, 30, "last_record"),
        "chat": (20, 0),
        "account": (30, 30, "event:closed"),
    } | rules


def write(id, name="Ann", scope="notes", **options):
    return "write", id, name, scope, options


def stop(id, kind="objection", name="Ann", **terms):
    return "stop", id, kind, name, terms


POLICY, BACK_UP, RESTORE, SWEEP = policy(), ("back_up", "b"), ("restore", "b"), ("sweep",)
HOLD, RELEASE, ERASE = ("hold", "h", "Ann"), ("release", "h"), ("erase", "Ann")
LINK, UNLINK, MAILER = ("link", "Ann", "Bea"), ("unlink", "Ann", "Bea"), ("add_consumer", "mailer")
BRING_BACK, MARKETING = ("bring_back", "a"), stop("s", purpose="Marketing")

FAULTS = {
    # Records destroyed that should stay
    "a restore forgets the link to a hold": (
        lost("SubjectsLinked"),
        [write("a"), BACK_UP, LINK, ("hold", "h", "Bea"), ERASE, RESTORE],
    ),
    "an erasure that starts takes what must wait for another": (
        edited(request.apply, "if erasure := part.ask.waiting:", "if erasure := None:"),
        [write("a"), HOLD, BACK_UP, LINK, ("erase", "Bea"), ERASE, UNLINK, RESTORE],
    ),
    "a second restore tells again of what the first one erased": (
        edited(replay.account_for, "return decided", "return range(0)"),
        [
            *(policy(notes=(45, 20)), MAILER, write("a", "Bea", mentions=("Ann",)), ERASE, BACK_UP),
            *(("approve", "a"), RESTORE, RESTORE),
        ],
    ),
    "a restore forgets a confirmed mention": (
        lost("MentionReviewed"),
        [write("a", about="Bea"), BACK_UP, ("review", "a", "Bea"), ("hold", "h", "Bea"), RESTORE],
    ),
    "a restore forgets a corrected date": (
        lost("MemoryCorrected"),
        [
            POLICY,
            write("a", scope="chart", ago=20),
            BACK_UP,
            ("correct", "a", {"ago": 1}),
            ("wait", 15),
            RESTORE,
        ],
    ),
    "a sweep goes by what a restore has lost": (
        edited(State.awaits_restore.fget, "is not None", "is False"),
        [POLICY, write("a", scope="chart"), BACK_UP, ("wait", 35), write("b", scope="chart"), RESTORE, SWEEP],
    ),
    "an unlink gives nothing back": (
        edited(reach._asked_again, "return erasure.about is None", "return True"),
        [write("a"), write("b", "Bea"), HOLD, LINK, ERASE, UNLINK],
    ),
    "a date corrected under a hold does not count": (
        edited(reach._asked_again, "orphaned or limits", "True or limits"),
        [
            POLICY,
            write("a", scope="account"),
            ("mark", "Ann", 99),
            ("approve", "a"),
            HOLD,
            ("mark", "Ann", 5),
        ],
    ),
    "a mark ends records at once": (
        skipped(Change, "_doubt", []),
        [POLICY, write("a", scope="account"), ("mark", "Ann", 99)],
    ),
    "a sweep takes a running import": (
        skipped(backfill, "doubt"),
        [POLICY, write("a", scope="chart", ago=99, run="charts"), SWEEP],
    ),
    "linked subjects have their own last record": (
        edited(Timetable._last_record, "if linked else", "if False else"),
        [POLICY, write("a", scope="chart"), ("wait", 35), write("b", "Bea", "chart"), LINK],
    ),
    "a mention takes a record inside its minimum": (
        edited(reach._reached, "spared.add(row)", "pass"),
        [POLICY, write("b", "Bea", "chart", mentions=("Ann",)), ERASE],
    ),
    "an erasure empties a request for access": (
        edited(Plan.require_confirmed, "if self.open_requests and", "if False and"),
        [write("a"), write("b", "Bea", about="Ann"), ("review", "b", "Ann"), ERASE],
    ),
    "a writer's identifier ends a grant": (
        edited(State.principals, "if name in declared or", "if True or"),
        [write("b", "Bea"), ("grant", "g", "doctor"), ("identify", "Ann", "doctor", "care"), ERASE],
    ),
    "a mention in quarantine counts": (
        skipped(quarantine, "_recount"),
        [write("b", "Bea"), ("correct", "b", {"mentions": ("Ann",)}), ("quarantine", "b", 2), ERASE],
    ),
    "a date in quarantine counts": (
        edited(Timetable._stated, " and position not in self._quarantined.named", ""),
        [
            POLICY,
            write("a", scope="chart"),
            ("correct", "a", {"ago": 99, "by": "bank"}),
            ("quarantine", "a", 2),
        ],
    ),
    # Previews that differ from the act
    "a policy's preview leaves out what derives": (
        edited(Outlook.beyond, "if row.id not in anyway", "if row.id not in anyway and not row.sources"),
        [write("a", scope="chat"), write("b", sources=("a",)), ("wait", 25), POLICY],
    ),
    "a policy's preview leaves out what comes up for review": (
        edited(Outlook.beyond, ", *unapproved)", ")"),
        [write("a", scope="chat"), ("wait", 25), policy(chat=(20, 0, "logged", True))],
    ),
    "a confirmation compares counts": (
        edited(effect.effect_of, "[(row.id, row.version) for row in each]", "len(each)"),
        [
            *(POLICY, write("a", scope="chat"), write("b", "Bea", "chat"), HOLD, ("wait", 25), ("look",)),
            *(RELEASE, ("erase", "Bea"), SWEEP),
        ],
    ),
    # Records shown that should be closed
    "a restore forgets an objection": (
        lost("SubjectExcluded"),
        [write("b", "Bea"), BACK_UP, LINK, MARKETING, RESTORE],
    ),
    "a restore forgets a newer scope": (
        lost("NameRegistered"),
        [write("a"), BACK_UP, ("hold", "h", "Ann", {"scope": "chat"}), RESTORE, write("b", scope="chat")],
    ),
    "a restore forgets an approval": (
        lost("DestructionApproved"),
        [POLICY, write("a", scope="account"), ("mark", "Ann", 99), BACK_UP, ("approve", "a"), RESTORE],
    ),
    "a restriction stops at what derives": (
        skipped(Limits, "inherited", frozenset()),
        [write("a"), write("b", "Bea", sources=("a",)), stop("s", "restriction")],
    ),
    "an objection goes with the erasure": (
        edited(parting.prepare, "in kept:", "in ():"),
        [MARKETING, ERASE, write("a")],
    ),
    "a restriction needs a record": (
        edited(unused_names._unused, "holds, restrictions)", "holds)"),
        [stop("s", "restriction"), write("a")],
    ),
    "a later version keeps what is in quarantine": (
        edited(carrying.consequences, "if version.named:", "if False:"),
        [
            write("a"),
            ("correct", "a", {"text": "500 mg"}),
            ("correct", "a", {"metadata": "2"}),
            ("quarantine", "a", 2),
        ],
    ),
    "an export does not say what is closed": (
        skipped(Lineage, "_closed"),
        [write("a"), stop("s", "restriction"), ("read", "owner")],
    ),
    "a barred consumer hears of an erasure": (
        edited(Acquaintance.sees, "grant.emergency", "True"),
        [MAILER, MARKETING, write("a"), ERASE],
    ),
    "a consumer hears another's purpose": (
        edited(
            stops._Difference.messages,
            "whole and bool(stop.everything or scope or purpose), scope, purpose",
            "True, scope, 'Study'",
        ),
        [MAILER, write("a"), stop("s", purpose="Study")],
    ),
    "a lifting is sent while an equal objection stands": (
        edited(stops._Difference._whole, "if self.lifting:", "if False:"),
        [MAILER, write("a"), MARKETING, stop("t", purpose="Marketing"), ("lift", "s")],
    ),
    "a link sends nothing": (skipped(links, "announce_stops"), [MAILER, write("b", "Bea"), MARKETING, LINK]),
    # Where a restore meets the data that comes back
    "a waiting erasure misses a record that comes back": (
        skipped(returning, "decide_again"),
        [BACK_UP, write("a"), HOLD, ERASE, RESTORE, BRING_BACK, RELEASE],
    ),
    "a hold misses a record that comes back": (
        skipped(returning, "note_of"),
        [BACK_UP, write("a"), ("hold", "h", "Ann", {"record": "a"}), RESTORE, BRING_BACK],
    ),
    "a restriction misses a record that comes back": (
        skipped(notes, "write_out"),
        [BACK_UP, write("a"), stop("s", "restriction", record="a"), RESTORE, BRING_BACK],
    ),
    "a quarantine misses a record that comes back": (
        edited(returning.decide_again, "if note.quarantined:", "if False:"),
        [BACK_UP, write("a"), ("quarantine", "a", 1), RESTORE, BRING_BACK],
    ),
    "an erasure does not wait for its lost records": (
        edited(reach._revisit, "erasure.lost and", "False and"),
        [BACK_UP, write("a"), ("hold", "h", "Ann", {"scope": "notes"}), ERASE, RESTORE, BRING_BACK],
    ),
    "a restore forgets that an import is finished": (
        lost("ImportFinished"),
        [
            POLICY,
            write("a", scope="chart", ago=99, run="charts"),
            BACK_UP,
            ("finish_import", "charts"),
            RESTORE,
        ],
    ),
    "a restore forgets the date of an erased record": (
        lost("DatesErased"),
        [
            *(POLICY, write("a", scope="chart"), BACK_UP, ("wait", 35), write("b", scope="chart")),
            *(("erase", {"record": "b"}), RESTORE),
        ],
    ),
    "a restore cuts a minimum short": (
        skipped(State, "minimum_unknown", False),
        [
            *(POLICY, write("a", scope="chart", by="care"), BACK_UP, ("wait", 35), write("b", scope="chart")),
            *(("take_back", "a"), RESTORE),
        ],
    ),
    # Where two other features meet
    "a sweep takes old charts that are written one by one": (
        edited(backfill.doubt, "elif term.ends <=", "elif False and term.ends <="),
        [POLICY, write("a", scope="chart", ago=99), SWEEP],
    ),
    "an unlink gives agents what had ended before its hold": (
        edited(reach._revisit, "if limits.term(row).ends <=", "if False and limits.term(row).ends <="),
        [POLICY, write("b", "Bea", "chat"), ("wait", 25), ("hold", "h", "Bea"), LINK, ERASE, UNLINK],
    ),
    "a retry brings back a held record of an erased person": (
        edited(request._start, "if row.erasure != erasure", "if False"),
        [write("a", mentions=("Bea",)), ("hold", "h", "Bea"), ERASE, ("write_again", "a")],
    ),
    "a new consumer hears of someone who had objected": (
        edited(Acquaintance.sees, "max(row.created, grant.began)", "row.created"),
        [
            write("a"),
            MARKETING,
            ("grant", "g", "clerk", {"purpose": "Marketing"}),
            ("add_consumer", "clerk"),
            ERASE,
        ],
    ),
    "a link ends a record that waited for an approval": (
        edited(Change.make, "self._unended(linked, since)", "[]"),
        [POLICY, write("b", "Bea", "chart", ago=-3), write("a", scope="chart", ago=99), ("wait", 35), LINK],
    ),
    "an objection leaves out a record whose first version is in quarantine": (
        edited(stops._Difference._rows, "== END", "is not None"),
        [MAILER, write("a"), ("correct", "a", {"text": "5 mg"}), ("quarantine", "a", 1), MARKETING],
    ),
    "a first version in quarantine taints a field that it left empty": (
        edited(carrying.consequences, "before = _UNSTATED", "before = dict.fromkeys(_UNSTATED, 0)"),
        [
            *(write("a"), ("correct", "a", {"metadata": "m"}), ("quarantine", "a", 2)),
            *(("correct", "a", {"text": "5 mg"}), ("quarantine", "a", 1), ("quarantine", "a", 2, False)),
        ],
    ),
    "a policy's preview follows a source that it sweeps first": (
        edited(supposed._Graph.stored, " if row.id not in self._gone", ""),
        [
            *(policy(notes=(inf, 20)), write("a", scope="chat"), ("wait", 15), write("b", sources=("a",))),
            *(("wait", 9), POLICY),
        ],
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_oracle_catches(fault, monkeypatch):
    mutate, steps = FAULTS[fault]
    assert play(steps).total() == len(steps)
    mutate(monkeypatch)
    with pytest.raises(Difference) as caught:
        play(steps)
    assert isinstance(caught.value.__cause__, Difference), "the mutant crashed, which shows nothing"
