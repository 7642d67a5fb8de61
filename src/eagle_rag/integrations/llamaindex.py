"""A LlamaIndex retriever."""

import asyncio
from typing import TYPE_CHECKING

from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import (
    NodeRelationship,
    NodeWithScore,
    QueryBundle,
    RelatedNodeInfo,
    TextNode,
)

from eagle_rag.integrations.passages import Search
from eagle_rag.records import Scope

if TYPE_CHECKING:
    from eagle_rag.service import EagleRAG


class EagleRetriever(BaseRetriever):
    """`service` is an EagleRAG, or the address of a server, for which `key` is the key."""

    def __init__(
        self,
        service: "EagleRAG | str",
        *,
        key: str | None = None,
        top_k: int = 5,
        scope: Scope | None = None,
    ) -> None:
        super().__init__()
        self._search = Search(service, key, top_k, scope or Scope())

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [
            NodeWithScore(
                node=TextNode(
                    id_=hit.chunk_id,
                    text=hit.text,
                    metadata=metadata,
                    excluded_llm_metadata_keys=["document_id", "source", "kb_name"],
                    relationships={
                        NodeRelationship.SOURCE: RelatedNodeInfo(node_id=hit.document_id)
                    },
                ),
                score=hit.score,
            )
            for hit, metadata in self._search(query_bundle.query_str)
        ]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)
