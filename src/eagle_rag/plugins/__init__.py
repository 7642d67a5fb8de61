"""Plugins: packages that extend parsing, retrieval and MCP through hooks."""

from eagle_rag.plugins.hooks import Manifest, Parser, Plan, hookimpl
from eagle_rag.plugins.registry import Plugins

__all__ = ["Manifest", "Parser", "Plan", "Plugins", "hookimpl"]
