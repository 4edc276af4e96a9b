"""What a request's headers say of its caller. The service and MCP over HTTP read them alike."""

from contextlib import suppress
from urllib.parse import unquote

from pydantic import ValidationError
from starlette.requests import Request

from attestmem.api.confinement import Shared
from attestmem.client import protocol
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.frozen import Frozen
from attestmem.memory import Memory
from attestmem.projections.calls.caller import Confines


class _Lists(Frozen, extra="forbid"):
    """Both may be empty, as they are when two confinements have no subject in common."""

    subjects: Shared
    shared: Shared = ()


def _confines(stated: str) -> Confines:
    with suppress(ValidationError):
        lists = _Lists.model_validate_json(stated)
        return Confines.of(lists.subjects, lists.shared)
    raise InvalidInput(f'the header {protocol.CONFINED_TO.title()} must be like {{"subjects": ["NAME"]}}')


def as_stated(front: Memory, request: Request) -> Memory:
    """Apply the headers that name a principal to act as, an end user, a purpose or a confinement."""

    def stated(header: str) -> list[str]:
        values = request.headers.getlist(header)
        if not all(value.isascii() for value in values):
            raise InvalidInput(f"the header {header.title()} must be percent-encoded")
        return [unquote(value, errors="surrogateescape") for value in values]

    for name in stated(protocol.ACTING_AS):
        front = front.acting_as(name)
    for user in stated(protocol.USER):
        front = front.acting_for(user=user)
    for purpose in stated(protocol.PURPOSE):
        front = front.acting_for(purpose=purpose)
    for lists in stated(protocol.CONFINED_TO):
        front = front._for(front._caller.confined(_confines(lists)))
    return front
