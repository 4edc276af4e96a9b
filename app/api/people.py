"""`memory.people`: what people are called, and which subjects are one person."""

from attestmem.api.operation import ANYONE, OFFICERS, Group, operation
from attestmem.inputs.arguments import Links, Name
from attestmem.ledger.errors import InvalidInput, NotFound
from attestmem.privacy import answers, links
from attestmem.projections.tables import names
from attestmem.projections.tables.people import person
from attestmem.records.pages import Limit
from attestmem.records.people import matches, register
from attestmem.records.people.matches import PersonMatch
from attestmem.records.people.register import Person, RegisterCounts, Registration, Registrations
from attestmem.retention.erasure.effect import Effect
from attestmem.retention.expiry.changes import changing


class People(Group):
    @operation("people.register", ANYONE, pace="write", repeatable=True)
    def register(
        self,
        subject: Name,
        *,
        names: Links = (),
        identifiers: Links = (),
        principals: Links = (),
        replace: bool = False,
    ) -> None:
        """Add to the names and identifiers (e-mail addresses, phone numbers, IBANs…) of a subject.

        With `replace`, they take the place of all that the subject had. Raises `Denied` unless the caller is
        a privacy officer or, without `replace`, may write to the subject's `identity` scope.

        Only an officer can name `principals` that are this person, and lose their access and name with the
        person's erasure. An identifier that an officer gives here says the same, unless it is a bare number.
        """
        if not (names or identifiers or principals or replace):
            raise InvalidInput("give at least one name or identifier")
        row = Registration(subject=subject, names=tuple(names), identifiers=tuple(identifiers))
        with self._store.writing() as writing:
            register.register(writing, self._acting(writing), [row], replace=replace, principals=principals)

    @operation("people.register_many", ANYONE, repeatable=True)
    def register_many(self, rows: Registrations) -> RegisterCounts:
        """Register up to 1,000 rows of a customer list, each with `subject`, `names` and `identifiers`.

        All or nothing. A person who was erased is passed over, so that an old list brings no one back. Only
        an officer is told how many were. Raises `Denied` as `register` does.
        """
        with self._store.writing() as writing:
            return register.register(writing, self._acting(writing), rows, listed=True)

    @operation("people.correct", OFFICERS, pace="write")
    def correct(self, subject: Name, wrong: Name, right: Name | None = None) -> None:
        """Replace one of the person's names or identifiers or, without `right`, remove it.

        This answers an open request for rectification. Raises `NotFound` if they have none written so.
        """
        with self._store.writing() as writing:
            register.correct(writing, self._by(writing), subject, wrong, right)

    @operation("people.get", OFFICERS, pace="read", repeatable=True)
    def get(self, subject: Name) -> Person:
        """The person behind a subject: all their subjects, names and identifiers.

        Raises `NotFound` if the store does not know the subject.
        """
        with self._store.reading() as reading:
            handle = names.handle(reading, "subject", subject)
            found, handles = register.describe(reading, handle), person(reading, handle)
        if found is None:
            raise NotFound("there is no such subject")
        register.log_shown(self._store, self._principal, "people.get", handles)
        return found

    @operation("people.find", OFFICERS, pace="read", repeatable=True)
    def find(self, text: Name, *, limit: Limit = 20) -> list[PersonMatch]:
        """The people whom a name, an identifier or a subject may mean, closest first.

        Letter case, accents, the order of names, and the way a number is written do not count. After
        those come the `near` ones: names that are a slip or two away, or that begin as the text does.
        """
        return matches.find(self._store, self._principal, text, limit)

    @operation("people.alike", OFFICERS, pace="read", repeatable=True)
    def alike(self, subject: Name) -> list[PersonMatch]:
        """Those who are not linked to the person, but have one of their subjects, identifiers or names."""
        return matches.find_alike(self._store, self._principal, subject, "people.alike")

    @operation("people.link", OFFICERS, pace="write", repeatable=True)
    def link(self, subject: Name, other: Name) -> None:
        """Say that two subjects are one person.

        Requests, holds, restrictions, previews and erasures then reach both. A grant never does.
        """
        with changing(self._store, self._principal) as change:
            links.link(change, subject, other)

    @operation("people.unlink", OFFICERS, erases=True, repeatable=True, log_read=True)
    def unlink(
        self, subject: Name, other: Name | None = None, *, dry_run: bool = False, expect: Name | None = None
    ) -> Effect:
        """Undo a link or, without `other`, part the subject from all the rest.

        A waiting erasure gives back what it reached only through the link, and is finished if a hold kept it
        back only through the link. `dry_run` and `expect` are as for `retention.release`. Raises
        `InvalidInput` if the two are linked only through other subjects.
        """
        with changing(self._store, self._principal, dry_run, expect) as change:
            effect = links.unlink(change, subject, other)
        if not dry_run:
            self._runtime.eraser.finish()
            answers.settle(self._store, self._principal)
        return effect
