"""The language model in use: that of the settings, or else the one that an operator has chosen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ValidationError

from eagle_rag import models
from eagle_rag.access import audit, vault
from eagle_rag.access.rights import Access
from eagle_rag.config import Settings
from eagle_rag.config.models import Llm
from eagle_rag.db import Database, facts
from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.models.protocols import LanguageModel

if TYPE_CHECKING:
    from eagle_rag.models.checks import Check

_FACT = "llm"


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """Never its key."""

    origin: Literal["settings", "chosen"] | None  # None while answers are quotes
    provider: str | None = None
    model: str = ""
    base_url: str = ""
    has_key: bool = False


class CurrentModel:
    """Each call reads the database, so that every server follows a choice at once."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self.settings, self.db = settings, db
        self._fixed = models.language_model(settings.llm)
        self._last: tuple[Any, LanguageModel | None] = ({}, None)

    def __call__(self) -> LanguageModel | None:
        if self._fixed:
            return self._fixed
        if (chosen := facts.recall(self.db, _FACT)) != self._last[0]:
            self._last = chosen, models.language_model(self.opened(chosen)) if chosen else None
        return self._last[1]

    def opened(self, chosen: dict[str, Any]) -> Llm:
        """If the key cannot be decrypted the model is called without one, and is seen to fail."""
        try:
            key = chosen["api_key"] and vault.unseal(self.settings, chosen["api_key"])
        except Conflict:
            key = None
        return self.completed(chosen | {"api_key": key})

    def completed(self, given: dict[str, Any]) -> Llm:
        """With the other `llm` settings, such as its timeout."""
        rest = self.settings.llm.model_dump(exclude_unset=True, exclude={"api_key"})
        try:
            return Llm(**rest | {name: value for name, value in given.items() if value})
        except ValidationError as error:
            first = error.errors()[0]
            said = first["msg"].removeprefix("Value error, ")
            raise BadRequest(
                f"Check the {''.join(map(str, first['loc'])) or 'model'}: {said}."
            ) from None


class LanguageModels:
    def __init__(self, current: CurrentModel, access: Access) -> None:
        access.require("admin", everywhere=True)
        self._current, self._access = current, access

    def get(self) -> ModelChoice:
        if (llm := self.settings()) is None:
            return ModelChoice(None)
        named = (llm.provider, llm.model, llm.base_url, bool(llm.api_key))
        return ModelChoice("settings" if self._current.settings.llm.provider else "chosen", *named)

    def settings(self) -> Llm | None:
        return llm.settings if (llm := self._current()) else None

    def test(
        self, provider: str, model: str = "", base_url: str = "", api_key: str | None = None
    ) -> "Check":
        """Make a real call. Nothing is stored."""
        from eagle_rag.models import checks

        return checks.check_llm(self._drafted(provider, model, base_url, api_key))

    def choose(
        self, provider: str, model: str = "", base_url: str = "", api_key: str | None = None
    ) -> ModelChoice:
        """The key is stored encrypted. With none, the one in use is kept if the address stays."""
        llm = self._drafted(provider, model, base_url, api_key)
        key = llm.api_key and vault.seal(self._current.settings, llm.api_key.get_secret_value())
        return self._store(llm.model_dump(include={"provider", "model", "base_url"}), key or None)

    def clear(self) -> ModelChoice:
        """Forget the choice and its key, and answer with quotes."""
        return self._store({}, None)

    def _drafted(self, provider: str, model: str, base_url: str, api_key: str | None) -> Llm:
        given = {"provider": provider, "model": model.strip(), "base_url": base_url.strip()}
        llm, before = self._current.completed(given | {"api_key": api_key}), self.settings()
        if llm.provider is None:
            raise BadRequest("Name a provider.")
        if api_key is None and before and before.base_url == llm.base_url:
            return llm.model_copy(update={"api_key": before.api_key})
        return llm

    def _store(self, named: dict[str, Any], key: str | None) -> ModelChoice:
        if self._current.settings.llm.provider:
            raise Conflict("The settings name a language model. Take `llm` out of them first.")
        with self._current.db.exclusive() as conn:
            facts.record(conn, _FACT, named and named | {"api_key": key})
            event = audit.Event("changed", "setting", _FACT, None, named or None)
            audit.record(conn, self._access.caller, event)
        return self.get()
