"""The ways in which Knowhere fails, each with what follows for the job."""

from collections.abc import Iterator
from contextlib import contextmanager

from eagle_rag.errors import EagleError, Fatal, Unavailable

FAILED = "knowhere_failed"
"""The code of a job whose remote job is of no more use, so that a retry must start a new one."""


class KnowhereError(EagleError):
    """Knowhere did not give a file's text. Unless a subclass says otherwise, the job is retried."""

    code = "knowhere"


class Rejected(Fatal, KnowhereError):
    """It would do the same with this file again."""


class Outage(Unavailable, KnowhereError):
    """It may serve no file at all just now."""


def rejected(reason: str) -> Rejected:
    return Rejected(FAILED, f"Knowhere could not read the file: {reason.rstrip('.')[:300]}.")


def outage(reason: str, certain: bool = False) -> Outage:
    return Outage("knowhere", reason, certain)


@contextmanager
def translated() -> Iterator[None]:
    """The SDK's messages are left out, as they may quote a signed address."""
    import httpx
    import knowhere as sdk

    try:
        yield
    except sdk.APIStatusError as error:
        status = error.status_code
        said = f"it answered {status} ({error.code})"
        if status in (401, 403):
            raise outage(f"{said}. Check knowhere.api_key.", certain=True) from None
        if status == 402 or (status == 429 and getattr(error, "retry_after", None) is None):
            raise outage(f"{said}: its quota is spent.", certain=True) from None
        if status in (400, 413, 415, 422):
            raise rejected(error.message) from None
        raise outage(said) from None
    except (sdk.APIConnectionError, httpx.HTTPError):
        raise outage("it, or its file store, cannot be reached. Check knowhere.base_url.") from None
    except (EagleError, MemoryError):
        raise
    except Exception as error:
        raise KnowhereError(f"Knowhere's reply cannot be used ({type(error).__name__}).") from None
