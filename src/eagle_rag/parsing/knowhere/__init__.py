"""Read files with a Knowhere server. A file that it fails on is never given to another parser."""

from eagle_rag.parsing.knowhere.errors import KnowhereError
from eagle_rag.parsing.knowhere.remote import parse_with_knowhere_sdk, probe, takes

__all__ = ["KnowhereError", "parse_with_knowhere_sdk", "probe", "takes"]
