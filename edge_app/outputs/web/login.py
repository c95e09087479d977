"""The password, with its limit on guessing, and the sessions that it opens."""

from __future__ import annotations

import hmac
import logging
import secrets
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from pydantic import TypeAdapter, ValidationError

from edge_app.core.files import atomic_path
from edge_app.core.schema import Settings
from edge_app.core.waiting import Clock

log = logging.getLogger(__name__)

MAX_GUESSES = 5
LOCKOUT_SECONDS = 60
MAX_REMEMBERED_CLIENTS = 1024
OPERATOR_SECONDS = 30 * 86400
MAX_SESSIONS = 100
"""Of each kind, so that no number of logins can end a sign's."""


class LockedOutError(Exception):
    pass


@dataclass
class _Guesses:
    wrong: set[bytes] = field(default_factory=set)
    last_at: float = 0


class Password:
    """Only different wrong passwords count, so a script that has an old one locks nobody out."""

    def __init__(self, password: str, clock: Clock = time.monotonic) -> None:
        self._password = password.encode()
        self._clock = clock
        self._guesses: OrderedDict[str, _Guesses] = OrderedDict()

    def is_right(self, given: bytes, client: str) -> bool:
        now, guesses = self._clock(), self._guesses.get(client)
        if not guesses or now - guesses.last_at >= LOCKOUT_SECONDS:
            guesses = _Guesses()
        if len(guesses.wrong) >= MAX_GUESSES:
            raise LockedOutError
        self._guesses.pop(client, None)
        if hmac.compare_digest(given, self._password):
            return True
        if (digest := self.digest(given)) not in guesses.wrong:
            guesses.wrong.add(digest)
            guesses.last_at = now
            log.warning("A login from %s had the wrong password.", client)
        self._guesses[client] = guesses
        if len(self._guesses) > MAX_REMEMBERED_CLIENTS:
            self._guesses.popitem(last=False)
        return False

    def digest(self, text: bytes) -> bytes:
        return hmac.digest(self._password, text, "sha256")


class Session(Settings):
    opened: float = 0
    sign: Optional[str] = None
    """For a door sign, the one camera that it may see. It may do nothing else, and never ends."""


_SESSIONS = TypeAdapter(dict[str, Session])


class Sessions:
    """They outlast a restart. Tokens are stored hashed with the password, so a new one ends all."""

    def __init__(self, path: Path, password: Password) -> None:
        self._path = path
        self._password = password
        self._sessions: dict[str, Session] = {}
        with suppress(OSError, ValidationError):
            self._sessions = _SESSIONS.validate_json(path.read_bytes())

    def find(self, token: str) -> Session | None:
        session = self._sessions.get(self._key(token))
        is_over = session and not session.sign and time.time() - session.opened > OPERATOR_SECONDS
        return None if is_over else session

    def open(self, sign: str | None) -> str:
        alike = [key for key, other in self._sessions.items() if bool(other.sign) == bool(sign)]
        if len(alike) >= MAX_SESSIONS:
            del self._sessions[alike[0]]
        token = secrets.token_urlsafe(32)
        self._sessions[self._key(token)] = Session(opened=time.time(), sign=sign)
        self._save()
        return token

    def end(self, token: str) -> None:
        if self._sessions.pop(self._key(token), None):
            self._save()

    def _key(self, token: str) -> str:
        return self._password.digest(token.encode(errors="replace")).hex()

    def _save(self) -> None:
        try:
            with atomic_path(self._path, 0o600) as draft:
                draft.write_bytes(_SESSIONS.dump_json(self._sessions))
        except OSError as error:
            log.warning("Logins will not outlast a restart: %s", error)
