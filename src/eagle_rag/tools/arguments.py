"""The arguments of tools. Models read their descriptions."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, Field, create_model

from eagle_rag.errors import BadRequest
from eagle_rag.records import Scope

Named = Annotated[str, Field(min_length=1, description="A document's id, name or path.")]
Base = Annotated[str | None, Field(description="A knowledge base. Default: `default`.")]
Among = Annotated[list[Named] | None, Field(max_length=50, description="Only these documents.")]
Tags = Annotated[list[str] | None, Field(description="Only documents with one of these tags.")]
Where = Annotated[
    dict[str, Any] | None,
    Field(description='Tests of metadata or `date`, as {"date": {"gte": "2024-01-01"}}.'),
]
Bases = Annotated[list[str] | None, Field(max_length=50, description="Several knowledge bases.")]
Folder = Annotated[str | None, Field(description="Only sources under this folder or address.")]
Formats = Annotated[list[str] | None, Field(description='Only these formats, as ["pdf"].')]
Page = Annotated[int, Field(ge=1, le=10**6)]
LastPage = Annotated[Page | None, Field(description="Default: `first_page`.")]
Section = Annotated[str | None, Field(description="A heading from the outline.")]
ChunkId = Annotated[str | None, Field(pattern=r"^\d{1,18}$", description="A passage's `chunk_id`.")]
Offset = Annotated[int, Field(ge=0, le=10**9, description="`next_offset` of the last result.")]

OF_THE_SCOPE = ("kb_name", "kb_names", "folder", "formats", "tags", "where")


def model_of(
    function: Callable[..., Any],
    hidden: Collection[str],
    base: type[BaseModel] = BaseModel,
    names: Mapping[str, Any] | None = None,
) -> type[BaseModel]:
    """`names` are those that its annotations may use without importing them."""
    hints = get_type_hints(function, localns=names, include_extras=True)
    fields: dict[str, Any] = {
        key: (hints.get(key, Any), ... if item.default is item.empty else item.default)
        for key, item in inspect.signature(function).parameters.items()
        if key not in hidden
    }
    return create_model(function.__name__, __base__=base, **fields)


def described(function: Callable[..., Any]) -> str:
    return " ".join((function.__doc__ or "").split())


def scope_of(
    kb_name: Base, kb_names: Bases, folder: Folder, formats: Formats, tags: Tags, where: Where
) -> Scope:
    if kb_name and kb_names is not None:
        raise BadRequest("Give `kb_name` or `kb_names`, not both.")
    names = [kb_name] if kb_name else kb_names
    # With the separator, `reports` leaves out `reports-old`.
    prefix = folder and (
        folder if folder.endswith(("/", os.sep)) else folder + ("/" if "/" in folder else os.sep)
    )
    return Scope(names, tags=tags, source_prefix=prefix, where=where, formats=formats)
