"""Who is told what, as `retention/notices/audience.py` and `stops.py` state it.

A notice is taken apart into `(consumer, kind, name, record or "whole", purpose)`, so that it does not matter
how the store packs them.
"""

from contextlib import contextmanager

from oracle.state import State


class Telling(State):
    def __init__(self):
        super().__init__()
        self.consumers, self.given, self.told, self.sent = [], [], set(), set()

    def has(self, consumer, row):
        wrote = any(each.by == consumer for each in row.versions)
        return wrote or any((who, id) == (consumer, row.id) for who, id, _, _ in self.given)

    def could_read(self, consumer, row):
        return self.has(consumer, row) or any(
            row.shown
            and grant.began < row.withdrawn
            and all(stop.began > max(row.written, grant.began) for stop in self.barring(row, grant.purpose))
            for grant in self.granted(consumer, row.subject, row.scope)
        )

    def knows(self, consumer, subject):
        return (
            any(grant.subject for grant in self.granted(consumer, subject))
            or any((who, whom) == (consumer, subject) for who, whom, _ in self.told)
            or any((who, whom) == (consumer, subject) for who, _, whom, _ in self.given)
            or any(row.subject == subject and self.could_read(consumer, row) for row in self.rows())
        )

    def send(self, notices):
        for consumer, kind, subject, what, purpose in list(notices):
            self.sent.add((consumer, kind, subject[0], what, purpose))
            self.told.add((consumer, subject, kind))

    def announce(self, kind, rows, subjects=()):
        for who in self.consumers:
            self.send((who, kind, each, "whole", None) for each in subjects if self.knows(who, each))
            self.send((who, kind, row.subject, row.id, None) for row in rows if self.could_read(who, row))

    def picture(self):
        """What stops each record, what stops each subject, and which consumer knows whom."""
        subjects = {self.subject(name) for name in ("Ann", "Bea", "Cem", "Dora")}
        return (
            {row: self.stopped(row) for row in self.rows()},
            {subject: self.stops_on(subject) for subject in subjects},
            {(who, subject) for who in self.consumers for subject in subjects if self.knows(who, subject)},
        )

    @contextmanager
    def announcing_stops(self):
        before = self.picture()
        yield
        after = self.picture()
        for who in self.consumers:
            self.send(self._differences(who, before, after, lifting=False))
            self.send(self._differences(who, after, before, lifting=True))

    def _differences(self, who, free, stopped, *, lifting):
        def barring(picture, row, purpose):
            return {stop for stop, closes in picture[0][row] if closes or stop.purpose == purpose}

        def notice(stop, subject, what):
            own = {grant.purpose for grant in self.granted(who, subject, ever=True)}
            kind = "lifted" if lifting else stop.kind
            return who, kind, subject, what, stop.purpose if stop.purpose in own else None

        def hears(subject):
            return not lifting or bool(
                {(who, subject, "objection"), (who, subject, "restriction")} & self.told
            )

        newly = set()
        for row in filter(lambda row: hears(row.subject), self.rows()):
            if (has := self.has(who, row)) or (row.shown and not row.erasure):
                uses = [grant.purpose for grant in self.granted(who, row.subject, row.scope, ever=has)]
                for use in uses or [None] * has:
                    if not (still := barring(free, row, use)) or (has and not lifting):
                        newly |= {(stop, row) for stop in barring(stopped, row, use) - still}
        yield from (notice(stop, row.subject, row.id) for stop, row in newly)

        def bars(stop, scope, purpose):
            return stop.on_all or (scope and scope == stop.scope) or (purpose and purpose == stop.purpose)

        for subject in filter(hears, stopped[1]):
            grants = self.granted(who, subject)
            for stop in stopped[1][subject] - free[1][subject]:
                rows = [row for each, row in newly if (each, row.subject) == (stop, subject)]
                uses = [(grant.scope or stop.scope, grant.purpose) for grant in grants] or [(None, None)]
                others = free[1][subject] if lifting else ()
                affected = any(bars(stop, *use) and not any(bars(o, *use) for o in others) for use in uses)
                told = notice(stop, subject, "whole")
                # It may be told only of terms that it knows.
                scopes = {row.scope for row in rows} | {grant.scope or stop.scope for grant in grants}
                if (stop.on_all or told[-1] or (stop.scope and stop.scope in scopes)) and (
                    rows or (affected and (who, subject) in free[2])
                ):
                    yield told
