"""Write commands.md and settings.md from the code: `make docs`. A test fails if they are stale."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
from pydantic import BaseModel

from eagle_rag.cli import cli
from eagle_rag.config import Settings

COMMANDS = """\
# Commands

<!-- Written by `make docs`. -->

Results go to stdout and progress to stderr. `--json` prints JSON Lines. The exit status is 0, 1 if
anything failed, 2 for a wrong call or setting, and 130 after Ctrl-C, which is always safe: the next
run resumes. In a folder, hidden, ignored and empty files are [left out](sync.md#what-is-left-out),
and named on stderr.
"""

SETTINGS = """\
# Settings

<!-- Written by `make docs`. -->

`eagle-rag config` shows the settings in force, and where each comes from. A later source wins:

1. The defaults below.
2. The profiles that `profile` names, as `EAGLE_RAG_PROFILE=cluster,quality`. Built in are
   `embedded`, `cluster`, `quality` and `multilingual`; add your own under `profiles:`.
3. `settings.yaml` in the home.
4. `settings.yaml`, then `.env`, in the folder that the variable `EAGLE_RAG_CONFIG_DIR` names. The
   working folder's are not read otherwise, as a downloaded one could send your documents anywhere.
5. Variables, as `EAGLE_RAG_CELERY__MAX_RETRIES=5`. Write a list as `[a, b]`.
6. In Python, the arguments of `EagleRAG(...)`.

```yaml
profile: team
profiles:
  team:
    llm: {provider: ollama, model: "qwen3:8b"}
```

A misspelt setting, or a combination that cannot work, is refused at start. A variable with no `__`
may be a script's own, so one that nearly names a setting only gets a warning. Restart servers and
workers after a change.
"""


def commands(command, words):
    if isinstance(command, click.Group):
        for name, child in command.commands.items():
            yield from commands(child, [*words, name])
    else:
        context = click.Context(command, info_name=" ".join(words), terminal_width=100)
        yield f"## {' '.join(words[1:])}\n\n```text\n{command.get_help(context)}\n```\n"


def rows(section, prefix):
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            yield from rows(value, f"{prefix}{name}.")
            continue
        kinds = [field.annotation, *get_args(field.annotation)]
        choices = [
            f"`{c}`" for kind in kinds if get_origin(kind) is Literal for c in get_args(kind)
        ]
        meaning = field.description + (f" One of {', '.join(choices)}." if choices else "")
        fixed = prefix or name not in ("home", "cores")
        default = json.dumps(section.model_dump(mode="json")[name], ensure_ascii=False).strip('"')
        shown = f"`{default}`" if fixed and value not in (None, "", [], {}) else ""
        yield f"| `{prefix}{name}` | {shown} | {meaning} |"


def pages():
    table = ["| Setting | Default | Meaning |", "|---|---|---|", *rows(Settings(), ""), ""]
    return {
        "commands.md": "\n".join([COMMANDS, *commands(cli, ["eagle-rag"])]),
        "settings.md": "\n".join([SETTINGS, *table]),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
