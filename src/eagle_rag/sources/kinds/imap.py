"""A mailbox, or one folder of it with those below: imaps://USER@HOST/FOLDER.

Folders are opened read-only and messages only peeked at, so nothing is marked as read.
"""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email import policy
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from imapclient import IMAPClient, exceptions

from eagle_rag.errors import BadRequest, Conflict, Fatal
from eagle_rag.records import Fault
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.kind import Context, Denied, Item, Missing, Passing, Source, Unread, parsed
from eagle_rag.sources.kinds.session import moment_of
from eagle_rag.sources.survey import batched
from eagle_rag.sources.web import guard

_AT_ONCE = 1000  # so that a command fits in the 8,000 bytes that servers must take
_NO_MAIL = {b"\\noselect", b"\\nonexistent"}
_NOT_UNASKED = {b"\\trash", b"\\junk", b"\\drafts", b"\\all", b"\\flagged", b"\\important"}


class Mailbox(Source):
    parallel = 1

    def __init__(self, address: str, context: Context) -> None:
        parts = self._parts = parsed(address)
        if not parts.username:
            raise BadRequest("Write it as imaps://USER@HOST/FOLDER.")
        self._root = re.sub("(?i)^inbox(?=/|$)", "INBOX", unquote(parts.path).strip("/"))
        super().__init__(
            f"{parts.scheme}://{parts.netloc}/{self._root.replace('%', '%25')}", context
        )
        self._client: Any = None
        self._open: tuple[str, int] | None = None

    def items(self) -> Iterator[Item | Unread | LeftOut]:
        with self._session() as client:
            folders = [*self._folders(client)]
            if self._root and not folders:
                raise Missing(f"There is no folder {self.address}.")
            for name, start in folders:
                if left := self.context.left_out(start):
                    yield left
                    continue
                try:
                    validity = self._select(client, name)
                except exceptions.IMAPClientAbortError:
                    raise
                except exceptions.IMAPClientError as error:
                    yield Unread(
                        start.rstrip("/"), Fault("unreadable", f"It cannot be opened: {error}.")
                    )
                    continue
                for some in batched(client.search("UNDELETED"), _AT_ONCE):
                    for uid, told in client.fetch(some, ["RFC822.SIZE"]).items():
                        # A message never changes under its number.
                        size, place = told.get(b"RFC822.SIZE"), (name, validity, uid)
                        yield Item(f"{start}{validity}-{uid}.eml", "1", size, handle=place)

    def open(self, item: Item) -> Iterator[bytes]:
        name, validity, uid = item.handle
        with self._session(OSError) as client:
            is_same = self._open == (name, validity) or self._select(client, name) == validity
            told = client.fetch([uid], ["BODY.PEEK[]"]).get(uid, {}) if is_same else {}
        if not told.get(b"BODY[]"):
            raise FileNotFoundError("it was deleted meanwhile")
        yield told[b"BODY[]"]

    def described(self, item: Item, file: Path) -> Item:
        with file.open("rb") as opened, suppress(ValueError, IndexError, AttributeError):
            head = BytesHeaderParser(policy=policy.default).parsebytes(opened.read(1 << 17))
            return item._replace(
                name=str(head["Subject"] or "(no subject)"), modified=moment_of(str(head["Date"]))
            )
        return item

    def close(self) -> None:
        client, self._client, self._open = self._client, None, None
        if client:
            with suppress(OSError, exceptions.IMAPClientError):
                client.shutdown()

    def _folders(self, client: Any) -> Iterator[tuple[str, str]]:
        """Each one's name on the server, and how the ids of its messages start."""
        for flags, separator, name in client.list_folders():
            path = name.replace(separator.decode(), "/") + "/" if separator else f"{name}/"
            marks, start = {flag.lower() for flag in flags}, f"{self._root}/".lstrip("/")
            is_wanted = path == start or (path.startswith(start) and not marks & _NOT_UNASKED)
            if is_wanted and not marks & _NO_MAIL:
                yield name, path[len(start) :]

    def _select(self, client: Any, name: str) -> int:
        self._open = None
        self._open = name, client.select_folder(name, readonly=True)[b"UIDVALIDITY"]
        return self._open[1]

    @contextmanager
    def _session(self, refusal: type[Exception] = Conflict) -> Iterator[Any]:
        try:
            self._client = self._client or self._connect()
            yield self._client
        except ssl.SSLCertVerificationError as error:
            raise Fatal(
                "tls", f"The server's certificate is not valid: {error.verify_message}."
            ) from None
        except (OSError, exceptions.IMAPClientError) as error:
            self.close()
            is_passing = isinstance(error, OSError | exceptions.IMAPClientAbortError)
            if is_passing or re.search(r"socket error|\[(UNAVAILABLE|LIMIT|INUSE)]", str(error)):
                raise Passing(str(error)) from None
            if isinstance(error, exceptions.LoginError):
                raise Denied(
                    f"{self.address} refused the login. Check its user and secret."
                ) from None
            raise refusal(str(error)) from None

    def _connect(self) -> Any:
        parts, settings = self._parts, self.context.settings
        if not self.context.secret:
            raise BadRequest("A mailbox needs its password: see --secret-env and --ask-secret.")
        host, is_tls, allowed = (
            parts.hostname or "",
            parts.scheme == "imaps",
            settings.urls.allow_private,
        )
        port, timeout = parts.port or (993 if is_tls else 143), settings.sources.timeout
        with guard.connect(host, port, allowed, timeout) as probe:
            address = probe.getpeername()[0]
        tls: Any = _ForName(host)
        self._client = client = IMAPClient(
            address, port, ssl=is_tls, ssl_context=tls, timeout=timeout
        )
        if not is_tls and client.has_capability("STARTTLS"):
            client.starttls(tls)
        elif not is_tls:
            guard.refuse_in_the_clear(host, allowed, "imaps://")
        login = unquote(parts.username or ""), self.context.secret
        (client.login if "".join(login).isascii() else client.plain_login)(*login)
        return client


@dataclass(frozen=True, slots=True)
class _ForName:
    """TLS for a host's name, on a connection to the address that the guard checked."""

    host: str

    def wrap_socket(self, raw: Any, **_: Any) -> ssl.SSLSocket:
        return ssl.create_default_context().wrap_socket(raw, server_hostname=self.host)
