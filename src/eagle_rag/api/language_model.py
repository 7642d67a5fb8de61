"""Choose and test the language model, where the settings name none."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field

from eagle_rag.answer.model_choice import ModelChoice
from eagle_rag.api.access import Operator
from eagle_rag.api.replies import Json
from eagle_rag.models.checks import Check
from eagle_rag.remote_calls import Body

router = APIRouter(prefix="/admin/language-model", tags=["language model"])


class Wanted(Body):
    provider: Literal["openai", "deepseek", "qwen", "ollama"]
    model: str = Field("", max_length=200, description="Or the provider's default.")
    base_url: str = Field("", max_length=1000, description="Or the provider's own.")
    api_key: str | None = Field(
        None, max_length=4000, description="Or the one in use, if the address stays."
    )


@router.get("", response_model=ModelChoice)
def get_language_model(rag: Operator) -> Response:
    return Json(rag.language_model.get())


@router.put("", response_model=ModelChoice)
def choose_language_model(body: Wanted, rag: Operator) -> Response:
    """It holds at once, on every server. The key is stored encrypted, and never shown."""
    return Json(rag.language_model.choose(**dict(body)))


@router.delete("", response_model=ModelChoice)
def clear_language_model(rag: Operator) -> Response:
    """Answers are quotes again."""
    return Json(rag.language_model.clear())


@router.post("/test", response_model=Check)
def test_language_model(body: Wanted, rag: Operator) -> Response:
    """Make a real call. Nothing is stored."""
    return Json(rag.language_model.test(**dict(body)))
