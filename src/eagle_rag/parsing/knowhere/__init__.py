"""Read files with a Knowhere server. A file that it fails on is never given to another parser."""

from eagle_rag.parsing.knowhere.errors import KnowhereError
from eagle_rag.parsing.knowhere.remote import probe, read, takes

__all__ = ["KnowhereError", "probe", "read", "takes"]
