"""Find the enabled plugins, and call their hooks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from typing import Any

import pluggy

from eagle_rag.config import Settings
from eagle_rag.plugins.hooks import Hooks, Manifest

BUILT_IN = "core"


@dataclass(frozen=True, slots=True)
class Subscriber:
    plugin: str
    call: Callable[..., Any]


class Plugins:
    def __init__(self, settings: Settings, built_in: object) -> None:
        self._options = settings.plugins.options
        self._manager = pluggy.PluginManager("eagle_rag")
        self._manager.add_hookspecs(Hooks)
        self.manifests: dict[str, Manifest] = {}
        self.modules: dict[str, str] = {}
        self.failures: dict[str, str] = {}
        self._encoders: dict[str, Mapping[str, Any]] = {}
        self._manager.register(built_in, BUILT_IN)
        for name in reversed(settings.plugins.enabled):  # pluggy calls the last one first
            try:
                self._load(name)
            except Exception as error:
                self.failures[name] = f"{type(error).__name__}: {error}"

    def subscribers(self, hook: str) -> Iterator[Subscriber]:
        """One hook's implementations, in the order of `plugins.enabled`, to be called singly."""
        for found in reversed(getattr(self._manager.hook, hook).get_hookimpls()):
            options = self.options(found.plugin_name)
            yield Subscriber(found.plugin_name, partial(_call, found, options=options))

    def options(self, plugin: str) -> Mapping[str, Any]:
        manifest = self.manifests.get(plugin)
        return self._options.get(manifest.namespace if manifest else plugin, {})

    def encoders(self, plugin: str) -> Mapping[str, Any]:
        """What a plugin's `encoders` hook offers. It is asked once, as encoders hold models."""
        if plugin not in self._encoders:
            offers = (s.call() for s in self.subscribers("encoders") if s.plugin == plugin)
            self._encoders[plugin] = next(offers, {}) or {}
        return self._encoders[plugin]

    def _load(self, name: str) -> None:
        for point in entry_points(group="eagle_rag", name=name):
            plugin = point.load()
            manifest = plugin.manifest() if hasattr(plugin, "manifest") else Manifest(name)
            try:
                self._manager.register(plugin, name)
                self._manager.check_pending()
            except pluggy.PluginValidationError:
                self._manager.unregister(name=name)
                raise
            self.manifests[name], self.modules[name] = manifest, point.module
            return
        raise LookupError("no installed package has this entry point in the group `eagle_rag`")


def _call(found: pluggy.HookImpl, **arguments: Any) -> Any:
    return found.function(*(arguments[name] for name in found.argnames))
