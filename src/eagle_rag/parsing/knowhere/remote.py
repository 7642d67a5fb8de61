"""A remote job, one short call at a time: send the file, look, fetch the result, clear up.

Nothing waits here. Each slice returns the job's id, so a retry or another worker goes on with it.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eagle_rag.config.sources import Knowhere
from eagle_rag.parsing.knowhere.errors import KnowhereError, outage, rejected, translated
from eagle_rag.records import Reading, Survey

if TYPE_CHECKING:
    import knowhere as sdk

_SUFFIXES = {"jpeg": "jpg", "markdown": "md", "text": "txt"}
_STARTS = 2  # a server may lose a job, but not time and again


def takes(survey: Survey, resume: Mapping[str, Any] | None, settings: Knowhere) -> bool:
    """Whether a file is Knowhere's. The parser that began a file ends it."""
    if resume is not None:
        return "knowhere" in resume
    return settings.base_url is not None and survey.format in settings.formats


def parse_with_knowhere_sdk(
    path: Path, name: str, survey: Survey, settings: Knowhere, resume: Mapping[str, Any] | None
) -> Reading:
    job = (resume or {}).get("knowhere", {})
    with _client(settings, settings.max_retries, 60) as client:
        import knowhere as sdk

        if "archive" in job:
            # Knowhere keeps a copy of each file for its own search, which we do not use.
            with suppress(sdk.NotFoundError, sdk.ConflictError, sdk.BadRequestError):
                client.documents.archive(job["archive"])
            return Reading(pages_read=survey.pages or 0)
        if job:
            with suppress(sdk.NotFoundError):
                return _look(client, job, survey, settings)
        starts = job.get("starts", 0) + 1
        if starts > _STARTS:
            raise rejected("it lost the job")
        suffix = "." + _SUFFIXES.get(survey.format, survey.format)  # Knowhere goes by the name
        named = name if name.lower().endswith(suffix) else name + suffix
        made = client.jobs.create(source_type="file", file_name=named)
        client.jobs.upload(made, path)
    job = {"id": made.job_id, "document": made.document_id, "since": time.time(), "starts": starts}
    return Reading(resume={"knowhere": job}, wait=min(settings.poll_interval, 1))


def probe(settings: Knowhere) -> None:
    import httpx

    with _client(settings, 0, 3) as client:
        import knowhere as sdk

        httpx.get(f"{client.base_url}/health", timeout=3).raise_for_status()
        with suppress(sdk.NotFoundError, sdk.BadRequestError):
            client.jobs.get("job_probe")  # /health takes any key


@contextmanager
def _client(settings: Knowhere, retries: int, timeout: float) -> Iterator[sdk.Knowhere]:
    if not (settings.base_url and settings.api_key):  # the SDK would choose its vendor's cloud
        raise rejected("knowhere.base_url is no longer set")
    if not find_spec("knowhere"):
        raise outage("it needs `pip install 'eagle-rag[knowhere]'`.", certain=True)
    import knowhere as sdk

    given: dict[str, Any] = {
        "api_key": settings.api_key.get_secret_value(),
        "base_url": settings.base_url,
    }
    with (
        translated(),
        closing(sdk.Knowhere(**given, max_retries=retries, timeout=timeout)) as client,
    ):
        yield client


def _look(
    client: sdk.Knowhere, job: Mapping[str, Any], survey: Survey, settings: Knowhere
) -> Reading:
    found = client.jobs.get(job["id"])
    if found.is_failed:
        raise rejected(found.error.message if found.error else "its job failed")
    if not found.is_done:
        if time.time() - job["since"] > settings.poll_timeout:
            limit = f"{settings.poll_timeout:g} s (knowhere.poll_timeout)"
            raise KnowhereError(f"Knowhere has not finished its job {job['id']} in {limit}.")
        done = getattr(found.progress, "processed_pages", 0)
        return Reading(resume={"knowhere": job}, wait=settings.poll_interval, pages_read=done)
    from eagle_rag.parsing.knowhere.results import reading

    result = reading(client.jobs.load(found), survey)
    # Only in the next slice, when the text is safe with us.
    document = found.document_id or job["document"]
    return replace(result, resume={"knowhere": {"archive": document}} if document else None)
