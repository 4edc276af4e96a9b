"""The connection to a Qdrant server, and what its failures mean. It talks to no other address."""

import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, ResponseHandlingException, UnexpectedResponse

from attestmem.ledger.errors import ServiceUnavailable

TIMEOUT = 10
REST = 2.0
"""After waiting in vain, calls fail at once for this long, so that they do not pile up."""
_SERVERS_LIMIT = re.compile(rb"Max collections limit reached: (\d+)")


class Gone(Exception):
    """The collection, or its shard, was deleted meanwhile."""


class Refused(ServiceUnavailable):
    """A 400 or 409, which is also how the server says that a thing exists already, or on another node."""


class Full(ServiceUnavailable):
    """There is no room for another collection."""


def _failure(reply: UnexpectedResponse) -> Exception:
    """The body of a reply is never passed on, since it may quote a vector."""
    if reply.status_code == httpx.codes.NOT_FOUND:
        return Gone()
    if limit := _SERVERS_LIMIT.search(reply.content):
        return Full(
            f"the Qdrant server has reached its max_collections of {int(limit[1])}. Raise that, and keep "
            "qdrant_max_collections no higher"
        )
    hint = "; check qdrant_api_key" if reply.status_code in (401, 403) else ""
    kind = Refused if reply.status_code in (400, 409) else ServiceUnavailable
    return kind(f"the Qdrant server answered {reply.status_code}{hint}")


class Connection:
    def __init__(self, url: str, api_key: str | None) -> None:
        self._resting_until = 0.0
        self._url, self._headers = url.rstrip("/"), {"api-key": api_key} if api_key else {}
        # Without trust_env no proxy from the environment sees the vectors; SSL_CERT_FILE still counts.
        self._options: Any = {"timeout": TIMEOUT, "trust_env": False, "verify": ssl.create_default_context()}
        self._client = QdrantClient(
            url=self._url, port=None, api_key=api_key, check_compatibility=False, **self._options
        )

    @contextmanager
    def calling(self) -> Iterator[QdrantClient]:
        if time.monotonic() < self._resting_until:
            raise ServiceUnavailable("the Qdrant server has stopped answering")
        try:
            yield self._client
        except UnexpectedResponse as reply:
            raise _failure(reply) from None
        except (ApiException, QdrantException, httpx.HTTPError, ValueError, AssertionError) as error:
            cause = error.source if isinstance(error, ResponseHandlingException) else error
            if isinstance(cause, httpx.TimeoutException):
                self._resting_until = time.monotonic() + REST
            raise ServiceUnavailable(f"the Qdrant server cannot be used: {type(cause).__name__}") from None

    def download(self, path: str) -> bytes:
        """qdrant-client would read the reply as JSON."""
        with self.calling():
            reply = httpx.get(self._url + path, headers=self._headers, **self._options)
            if not reply.is_success:
                raise UnexpectedResponse.for_response(reply)
        return reply.content

    def close(self) -> None:
        self._client.close()
