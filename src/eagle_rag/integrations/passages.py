"""What both retrievers do: search in this process or on a server, and flatten the hits."""

import warnings
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import httpx
from pydantic import TypeAdapter
from pydantic_core import to_json

from eagle_rag.errors import EagleError, Unavailable
from eagle_rag.records import Hit, Results, Scope

if TYPE_CHECKING:
    from eagle_rag.service import EagleRAG

_RESULTS = TypeAdapter(Results)


class DegradedWarning(UserWarning):
    """A part did not contribute to a search, so it may have missed passages."""


@dataclass(frozen=True, slots=True)
class Search:
    service: "EagleRAG | str"
    key: str | None = field(repr=False)
    top_k: int
    scope: Scope

    def __call__(self, query: str) -> list[tuple[Hit, dict[str, Any]]]:
        """Each hit, with the metadata for its node or document."""
        if isinstance(self.service, str):
            found = self._remote(self.service, query)
        else:
            found = self.service.search(query, top_k=self.top_k, scope=self.scope)
        for item in found.degraded:
            if not found.hits:  # an empty list has no way to say that it is an outage
                raise Unavailable(item.part, item.reason)
            warnings.warn(f"Searched without {item.part}: {item.reason}", DegradedWarning, 2)
        names = ("document_id", "name", "source", "page", "section", "kb_name")
        return [
            (hit, {**hit.metadata, **{name: getattr(hit, name) for name in names}})
            for hit in found.hits
        ]

    def _remote(self, address: str, query: str) -> Results:
        body = {"query": query, "top_k": self.top_k, "scope_filter": asdict(self.scope)}
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        url = f"{address.rstrip('/')}/search"
        try:
            reply = httpx.post(url, content=to_json(body), headers=headers, timeout=60)
            if reply.is_success:
                return _RESULTS.validate_json(reply.content)
            fault = reply.json()["error"]
        except (httpx.HTTPError, ValueError, KeyError) as error:
            raise Unavailable("server", f"{url} gave no search result") from error
        refusal = EagleError(fault["message"])
        refusal.code = fault["code"]
        raise refusal
