"""A LangChain retriever."""

from typing import TYPE_CHECKING, Any

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from eagle_rag.integrations.passages import Search
from eagle_rag.records import Scope

if TYPE_CHECKING:
    from eagle_rag.service import EagleRAG


class EagleRetriever(BaseRetriever):
    """`service` is an EagleRAG, or the address of a server, for which `key` is the key."""

    _search: Search  # private, or LangChain's traces would hold the key

    def __init__(
        self,
        service: "EagleRAG | str",
        *,
        key: str | None = None,
        top_k: int = 5,
        scope: Scope | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._search = Search(service, key, top_k, scope or Scope())

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        return [
            Document(hit.text, id=hit.chunk_id, metadata=metadata | {"score": hit.score})
            for hit, metadata in self._search(query)
        ]
