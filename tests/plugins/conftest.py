import os
import sys
import textwrap
import uuid

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a folder's packages importable, here and in the processes that a test starts."""

    def add(folder):
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    return add


@pytest.fixture
def plugin(tmp_path, install):
    """Install a plugin from its source. Every function whose name has no leading `_` is a hook."""
    modules = []

    def add(name, source):
        module = f"plugin_{uuid.uuid4().hex}"
        record = tmp_path / module / f"{module}-2.5.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {module}\nVersion: 2.5\n")
        (record / "entry_points.txt").write_text(f"[eagle_rag]\n{name} = {module}\n")
        lines = ["from dataclasses import replace", "from eagle_rag.plugins import *"]
        for line in textwrap.dedent(source).splitlines():
            lines += ["@hookimpl"] * (line.startswith("def ") and line[4] != "_") + [line]
        (record.parent / f"{module}.py").write_text("\n".join(lines))
        install(record.parent)
        modules.append(module)
        return module

    yield add
    for module in modules:
        sys.modules.pop(module, None)
