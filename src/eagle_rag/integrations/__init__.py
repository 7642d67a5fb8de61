"""Retrievers for LlamaIndex and LangChain. Each needs the extra of its name."""
