"""Plugins: packages that extend parsing, retrieval and MCP through hooks."""

from eagle_rag.plugins.hooks import Encoder, Manifest, Options, Parser, Plan, hookimpl
from eagle_rag.plugins.registry import Plugins, blaming

__all__ = ["Encoder", "Manifest", "Options", "Parser", "Plan", "Plugins", "blaming", "hookimpl"]
