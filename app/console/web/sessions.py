"""Who is signed in, in a folder that all of a server's processes share.

A cookie is a random secret that only the browser keeps. Whatever is stored for it, or put into its pages'
addresses and forms, is sealed under a key derived from that secret, so neither the folder nor a proxy's log
tells anything without the cookie.
"""

import os
import secrets
import shutil
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import from_json, to_json

from attestmem.config.service import ServiceSettings
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.files import durable
from attestmem.ledger.sealing import seal, tag, unseal

_SIGN_IN = "sign-in"


class Browser:
    """Seals values that only the holder of one cookie can bring back, each for one purpose."""

    def __init__(self, cookie: str | None = None) -> None:
        self.cookie = cookie or secrets.token_urlsafe(32)
        self._key = tag(self.cookie.encode(), "key")

    def name_for(self, *fields: str) -> str:
        return tag(self.cookie.encode(), "name", *fields)[:16].hex()

    def wrap(self, purpose: str, value: object) -> str:
        return urlsafe_b64encode(seal(self._key, to_json(value), purpose.encode())).decode().rstrip("=")

    def unwrap(self, purpose: str, text: str) -> Any:
        """None for anything but what `wrap` gave."""
        try:
            opened = unseal(self._key, urlsafe_b64decode(text + "=="), purpose.encode())
        except ValueError:
            return None
        return opened and from_json(opened)


class Credentials(BaseModel):
    """`refresh` is an identity provider's refresh token."""

    bearer: str = Field(repr=False)
    refresh: str | None = Field(default=None, repr=False)
    since: float = Field(default_factory=time.time)


class Session(Browser):
    """A signed-in browser, and its sealed files."""

    def __init__(self, parent: Path, cookie: str | None = None) -> None:
        super().__init__(cookie)
        self.folder = parent / f"session-{self.name_for('folder')}"

    def keep(self, name: str, content: bytes) -> None:
        with suppress(FileNotFoundError):  # The session has ended meanwhile.
            durable.replace(self.folder / name, seal(self._key, content, name.encode()))

    def kept(self, name: str) -> bytes | None:
        try:
            return unseal(self._key, (self.folder / name).read_bytes(), name.encode())
        except FileNotFoundError:
            return None

    def take(self, name: str) -> bytes | None:
        """What was kept, which is then kept no longer."""
        kept = self.kept(name)
        (self.folder / name).unlink(missing_ok=True)
        return kept

    def credentials(self) -> Credentials | None:
        kept = self.kept(_SIGN_IN)
        return Credentials.model_validate_json(kept) if kept else None

    def hold(self, credentials: Credentials) -> None:
        self.keep(_SIGN_IN, to_json(credentials))

    def end(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class Sessions:
    def __init__(self, folder: Path, settings: ServiceSettings) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInput(f"console_dir cannot be used: {error}") from None
        self._folder = folder
        self._idle, self.longest = 60 * settings.console_idle_minutes, 60 * settings.console_session_minutes

    def begin(self, credentials: Credentials) -> Session:
        """It also clears away the sessions that have been idle too long."""
        for each in self._folder.glob("session-*"):
            if self._is_idle(each):
                shutil.rmtree(each, ignore_errors=True)
        session = Session(self._folder)
        session.folder.mkdir(mode=0o700, parents=True)
        session.hold(credentials)
        return session

    def resume(self, cookie: str | None) -> Session | None:
        """The cookie's session, which is then no longer idle. None if it has ended."""
        session = Session(self._folder, cookie)
        if (credentials := session.credentials()) is None:
            return None
        if self._is_idle(session.folder) or time.time() > credentials.since + self.longest:
            session.end()
            return None
        with suppress(FileNotFoundError):
            os.utime(session.folder)
        return session

    def _is_idle(self, folder: Path) -> bool:
        try:
            return time.time() > folder.stat().st_mtime + self._idle
        except FileNotFoundError:
            return True
