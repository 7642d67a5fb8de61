"""Eagle-RAG as tools for agents: `eagle-rag mcp` on stdio, and `/mcp` on the HTTP server."""

from eagle_rag.mcp_server.resilience import resilient_call
from eagle_rag.mcp_server.server import Toolbox

__all__ = ["Toolbox", "resilient_call"]
