"""Read each source of settings, and lay them over one another."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from eagle_rag.config.settings import Settings, default_home
from eagle_rag.errors import BadSetting

Tree = dict[str, Any]
PREFIX = "EAGLE_RAG_"
CONFIG_DIR = f"{PREFIX}CONFIG_DIR"
_PROFILES = Path(__file__).with_name("profiles.yaml")


@dataclass(frozen=True, slots=True)
class Origin:
    """A setting in force, with secrets masked, and the source that gave it."""

    key: str
    value: Any
    source: str


def load(**overrides: Any) -> Settings:
    """Read the settings. Overrides, such as `llm={"provider": "ollama"}`, win over all else."""
    return _validate(_layers(overrides))


def explain(**overrides: Any) -> list[Origin]:
    layers = _layers(overrides)
    given = {key: source for source, tree in layers for key, _ in _leaves(tree)}
    return [
        Origin(key, "**********" if _is_plugin_option(key) else value, given.get(key, "default"))
        for key, value in _leaves(_validate(layers).model_dump(mode="json"))
    ]


def from_assignments(assignments: Iterable[str]) -> Tree:
    """Overrides from text such as `rerank.provider=cross-encoder`."""
    variables = {}
    for assignment in assignments:
        key, _, value = map(str.strip, assignment.partition("="))
        if not value or key.partition(".")[0] not in Settings.model_fields:
            raise BadSetting(f"{assignment!r} is not like SETTING=VALUE. See `eagle-rag config`.")
        variables[PREFIX + key.replace(".", "__")] = value
    return _from_variables(variables)


def _is_plugin_option(key: str) -> bool:
    return key.startswith("plugins.options.")  # we cannot tell which of them are secret


def overlooked() -> list[str]:
    """The files in the working folder that hold settings of ours, and that are not read."""
    found = []
    with suppress(OSError):
        if Path(".env").is_file() and PREFIX.encode() in Path(".env").read_bytes():
            found.append(".env")
    with suppress(OSError, ValueError, RecursionError):
        names = set(_from_file(Path("settings.yaml")))
        if names and names <= {*Settings.model_fields, "profiles"}:
            found.append("settings.yaml")
    read = {source for source, _ in _layers({})} if found else set()
    return [name for name in found if str(Path(name).resolve()) not in read]


def misspelt() -> dict[str, str]:
    """For variables that set nothing, but nearly name a setting left at its default, that name."""
    odd = [name for name in os.environ if name.startswith(PREFIX) and not _path_of(name)]
    if not (odd := sorted(set(odd) - {CONFIG_DIR})):
        return {}
    from difflib import get_close_matches

    known = {origin.key.replace(".", "__").upper(): origin.source for origin in explain()}
    found = {}
    for name in odd:
        typed = name.removeprefix(PREFIX).upper()
        shuffled = [each for each in known if sorted(each) == sorted(typed)]
        for meant in shuffled[:1] or get_close_matches(typed, known, 1, 0.85):
            if known[meant] == "default":
                found[name] = PREFIX + meant
    return found


def _layers(overrides: Tree) -> list[tuple[str, Tree]]:
    """Never the working folder's files: a downloaded one could send documents and keys anywhere."""
    upper = [("environment", _from_variables(os.environ)), ("argument", overrides)]
    folders = []
    if named := os.environ.get(CONFIG_DIR):
        import dotenv

        folders.append(folder := Path(named).expanduser().resolve())
        if not folder.is_dir():
            raise BadSetting(f"{CONFIG_DIR} must name a folder, and {folder} is none.")
        variables = dotenv.dotenv_values(folder / ".env")
        upper.insert(0, (str(folder / ".env"), _from_variables(variables)))
    home = Path(_merged(upper).get("home", default_home())).expanduser().resolve()
    paths = [folder / "settings.yaml" for folder in (home, *folders)]
    files = [(str(path), _from_file(path)) for path in paths]
    own = [tree.pop("profiles", None) or {} for _, tree in files]
    chosen = str(_merged(files + upper).get("profile") or "")
    names = [name.strip() for name in chosen.split(",") if name.strip()]
    profiles = reduce(or_, own, _from_file(_PROFILES) if names else {})
    for name in names:
        if name not in profiles:
            raise BadSetting(f"There is no profile {name!r}. Choose from: {', '.join(profiles)}.")
    return [*((f"profile {name}", profiles[name]) for name in names), *files, *upper]


def _from_file(path: Path) -> Tree:
    if not path.is_file():
        return {}
    import yaml

    try:
        tree = yaml.load(path.read_bytes(), yaml.SafeLoader) or {}
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise BadSetting(f"{path} is not valid YAML{where}.") from None
    if not isinstance(tree, dict):
        raise BadSetting(f"{path} must hold `key: value` lines.")
    return tree


def _from_variables(variables: Mapping[str, str | None]) -> Tree:
    tree: Tree = {}
    for name, text in variables.items():
        if text and name.startswith(PREFIX) and (path := _path_of(name)):
            value: Any = text
            if text[0] + text[-1] in ("[]", "{}"):
                import yaml

                try:
                    value = yaml.safe_load(text)
                except yaml.YAMLError:
                    raise BadSetting(f"{name} is not a valid list or mapping.") from None
            for key in reversed(path):
                value = {key: value}
            tree = _merge(tree, value)
    return tree


def _path_of(variable: str) -> list[str]:
    """A misspelt section is an error later. A plain name may belong to a script, and gives none."""
    path = variable.removeprefix(PREFIX).lower().split("__")
    return path if path[1:] or path[0] in Settings.model_fields else []


def _merged(layers: list[tuple[str, Tree]]) -> Tree:
    merged: Tree = {}
    for _, tree in layers:
        merged = _merge(merged, tree)
    return merged


def _merge(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merge(under.get(key), value) for key, value in over.items()}
    return over


def _leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _validate(layers: list[tuple[str, Tree]]) -> Settings:
    try:
        return Settings.model_validate(_merged(layers))
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"]))
            unknown = fault["type"] == "extra_forbidden"
            why = "there is no such setting" if unknown else fault["msg"]
            given = [name for name, tree in layers if _gives(tree, key)]
            origin = f" (from {given[-1]})" if given else ""
            faults.append(
                f"{key or 'settings'}: {why.removeprefix('Value error, ').rstrip('.')}{origin}"
            )
        raise BadSetting("; ".join(faults) + ". See docs/settings.md.") from None


def _gives(tree: Tree, key: str) -> bool:
    return any(f"{leaf}.".startswith(f"{key}.") for leaf, _ in _leaves(tree))
