"""Encrypt the secrets that we must be able to send again. The key is never in the database."""

import base64
import hashlib
import os
import secrets
from contextlib import suppress
from typing import TYPE_CHECKING

from eagle_rag import disk
from eagle_rag.config import Settings
from eagle_rag.errors import BadRequest, Conflict

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def seal(settings: Settings, secret: str) -> str:
    if settings.database.url and not settings.secret_key:
        raise BadRequest(
            "To store a secret, give every server and worker the same `secret_key`, of 32 or more "
            "random characters. Or name a variable or file that holds the secret."
        )
    if not settings.secret_key:
        _make_key(settings)
    return _cipher(settings).encrypt(secret.encode(errors="replace")).decode()


def unseal(settings: Settings, sealed: str) -> str:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher(settings).decrypt(sealed).decode()
    except (InvalidToken, FileNotFoundError):
        raise Conflict(
            "The stored secret was encrypted with another key. Bring back that `secret_key`, or "
            "that home's secret.key, or give the secret again."
        ) from None


def _make_key(settings: Settings) -> None:
    """By a link, so that of two processes only one succeeds, and neither sees half a key."""
    if (path := settings.home / "secret.key").exists():
        return
    disk.make_private_folder(settings.home)
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    with open(draft, "w", opener=disk.open_private) as file:
        file.write(secrets.token_urlsafe(32))
        file.flush()
        os.fsync(file.fileno())
    with suppress(FileExistsError):
        path.hardlink_to(draft)
    draft.unlink()


def _cipher(settings: Settings) -> "Fernet":
    from cryptography.fernet import Fernet

    given = settings.secret_key
    key = given.get_secret_value() if given else (settings.home / "secret.key").read_text().strip()
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))
