"""What a request's headers say of its caller. The service and MCP over HTTP read them alike."""

from urllib.parse import unquote

from starlette.requests import Request

from attestmem.client import protocol
from attestmem.ledger.errors import InvalidInput
from attestmem.memory import Memory


def as_stated(front: Memory, request: Request) -> Memory:
    """Apply the headers that name a principal to act as, an end user or a purpose."""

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
    return front
