"""Download a URL under a limit of size and of time."""

import asyncio
import ssl
import threading
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from email.message import Message
from pathlib import Path, PurePath
from typing import IO, Any, TypeVar

import httpx

from eagle_rag.config import Settings
from eagle_rag.errors import BadFile, EagleError, Fatal
from eagle_rag.sources.web.guard import GuardedTransport

T = TypeVar("T")

_REDIRECTS = 10
_PASSING = (408, 425, 429)
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Eagle-RAG)", "Accept-Encoding": "gzip"}
_SUFFIXES = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "text/markdown": ".md",
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "application/json": ".json",
    "message/rfc822": ".eml",
}


class FetchFailed(EagleError):
    """The site did not serve the URL this time. A retry may."""

    code = "fetch_failed"


@dataclass(frozen=True, slots=True)
class Download:
    url: str  # after redirects
    private: bool  # whether it came from a private address
    content_type: str
    name: str  # with the suffix that tells a parser which kind of text it is


def download(
    url: str, name: str, path: Path, settings: Settings, halt: threading.Event
) -> Download:
    """Write what the URL gives to `path`."""

    async def fetch(file: IO[bytes]) -> httpx.Response:
        urls = settings.urls
        async with client(urls.allow_private) as http, asyncio.timeout(urls.timeout):
            request = http.build_request("GET", url)
            return await receive(http, request, file, settings.parsing.limits.file_mb, check=True)

    try:
        with path.open("wb") as file:
            response = run(fetch(file), halt)
    except TimeoutError:
        limit = f"{settings.urls.timeout:g} s (urls.timeout)"
        raise FetchFailed(f"The download took over {limit}.") from None
    except (httpx.InvalidURL, UnicodeError):
        raise Fatal("bad_url", "The URL, or one that it leads to, is not valid.") from None
    except httpx.HTTPError as error:
        raise explained(error) from None
    content_type, private = response.headers.get("Content-Type", ""), response.extensions["private"]
    return Download(str(response.url), private, content_type, file_name(name, response.headers))


def client(allow_private: Sequence[str]) -> httpx.AsyncClient:
    """It ignores proxy variables and .netrc: a proxy would resolve names past the guard."""
    transport = GuardedTransport(allow_private)
    timeout = httpx.Timeout(60, connect=10)
    return httpx.AsyncClient(transport=transport, headers=HEADERS, timeout=timeout, trust_env=False)


async def receive(
    http: httpx.AsyncClient, request: httpx.Request, file: IO[bytes], limit_mb: int, check: bool
) -> httpx.Response:
    """Follow redirects, and write the last body to `file`. `check` refuses an error's page."""
    # Not httpx's own following, which reads each redirect's body with no limit.
    for _ in range(_REDIRECTS + 1):
        response = await http.send(request, stream=True)
        try:
            if response.next_request is None:
                if check:
                    _check_status(response)
                await _copy(response, file, limit_mb)
                return response
            request = response.next_request
        finally:
            await response.aclose()
    raise Fatal("bad_url", f"The URL redirects more than {_REDIRECTS} times.")


def run(work: Coroutine[Any, Any, T], halt: threading.Event) -> T:
    """Run a coroutine to its end, or until `halt` is set."""

    async def watched() -> T:
        task = asyncio.create_task(work)
        while not (await asyncio.wait([task], timeout=0.1))[0]:
            if halt.is_set():
                task.cancel()
                await asyncio.wait([task])
                raise FetchFailed("It was stopped.")
        return task.result()

    return asyncio.run(watched())


def is_passing(response: httpx.Response) -> bool:
    return response.is_server_error or response.status_code in _PASSING


def check_packing(response: httpx.Response) -> None:
    """httpx unpacks each piece whole, which only one layer of gzip bounds, a thousandfold."""
    layers = response.headers.get_list("Content-Encoding", split_commas=True)
    if len(layers) > 1 or {layer.lower() for layer in layers} & {"br", "zstd"}:
        raise BadFile("unsupported", "The site compressed its reply in a way that was not asked.")


def _check_status(response: httpx.Response) -> None:
    status = response.status_code
    if response.is_success:
        return
    said = f"{response.url.host} answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if is_passing(response):
        raise FetchFailed(f"{said}.")
    barred = status in (401, 403, 407)
    advice = "Save the page from your browser, and send the file." if barred else "Check the URL."
    raise Fatal("http_error", f"{said}. {advice}")


async def _copy(response: httpx.Response, file: IO[bytes], limit_mb: int) -> None:
    check_packing(response)
    stated = response.headers.get("Content-Length", "")
    _check_size(int(stated) if stated.isdecimal() else 0, limit_mb)
    async for piece in response.aiter_bytes():
        _check_size(file.tell() + len(piece), limit_mb)
        file.write(piece)


def _check_size(size: int, limit_mb: int) -> None:
    if size > limit_mb * 2**20:
        advice = "Split it, or raise parsing.limits.file_mb."
        raise BadFile("too_large", f"The download is larger than {limit_mb} MB. {advice}")


def explained(error: httpx.HTTPError) -> EagleError:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = cause.verify_message.rstrip(".")
            advice = "To trust an authority of your own, name its file in SSL_CERT_FILE."
            return Fatal("tls", f"The site's certificate is not valid ({reason}). {advice}")
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx.TimeoutException):
        return FetchFailed("The site did not answer in time.")
    if isinstance(error, httpx.ConnectError):
        return FetchFailed(f"The site could not be reached ({str(error) or 'no connection'}).")
    return FetchFailed("The site's reply was broken or cut short.")


def file_name(name: str, headers: httpx.Headers) -> str:
    said = Message()
    for header in ("Content-Type", "Content-Disposition"):
        said[header] = headers.get(header, "")
    suffix = _SUFFIXES.get(said.get_content_type()) or PurePath(said.get_filename("")).suffix
    plain = suffix[1:].isalnum() and len(suffix) < 10
    return name + suffix if plain and not name.lower().endswith(suffix.lower()) else name
