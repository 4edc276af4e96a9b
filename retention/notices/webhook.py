"""One webhook, in the form of Standard Webhooks 1.0.0 with `v1` signatures."""

import base64
import hmac
import json
import time
from typing import NamedTuple

import httpx

from attestmem.retention.notices.consumers import is_local
from attestmem.retention.notices.outbox import Notice

_TIMEOUT_SECONDS = 15


class Reply(NamedTuple):
    status: int | None
    """None if there was no answer."""
    wait: int = 0
    """The seconds that `Retry-After` asks for."""

    @property
    def confirms(self) -> bool:
        return self.status is not None and httpx.codes.is_success(self.status)


def client_for(url: str) -> httpx.Client:
    """It follows no redirect, which could lead a notice anywhere."""
    # No proxy for loopback, but SSL_CERT_FILE counts there too.
    trusted, local = httpx.create_ssl_context(), is_local(url)
    return httpx.Client(timeout=_TIMEOUT_SECONDS, follow_redirects=False, trust_env=not local, verify=trusted)


def send(client: httpx.Client, url: str, secret: bytes, notice: Notice) -> Reply:
    data = notice.model_dump(mode="json")
    payload = {"type": f"notice.{notice.kind}", "timestamp": data["issued_at"], "data": data}
    body = json.dumps(payload, separators=(",", ":"))
    # The receiver compares this with its own clock, so it is the system's and not the store's.
    sent = str(int(time.time()))
    signature = hmac.digest(secret, f"{notice.id}.{sent}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": notice.id,
        "webhook-timestamp": sent,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        # Streamed, so that a reply of any length is left unread.
        with client.stream("POST", url, content=body, headers=headers) as response:
            wait = response.headers.get("retry-after", "")
            return Reply(response.status_code, int(wait[:9]) if wait.isdecimal() else 0)
    except (httpx.HTTPError, httpx.InvalidURL):
        return Reply(None)
