"""The manual stays true: its examples run or parse, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

from eagle_rag import config
from eagle_rag.cli import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The other pages' examples need a server, a provider or the reader's own files.
RUN = ["README.md", "python.md", "search.md"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    for block in blocks(page, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:[A-Z_]+=\S+ )*eagle-rag ([^|&;]*)", line):
                yield shlex.split(found[1], comments=True)


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "run `make docs`"


@pytest.mark.parametrize("page", [p for p in PAGES if p.name in RUN], ids=lambda page: page.name)
def test_the_examples_run(page, command):
    shutil.copytree(ROOT / "examples" / "documents", "examples/documents")
    shutil.copy(ROOT / "examples" / "queries.jsonl", "examples")
    scripts, calls = blocks(page, "python"), [w for w in commands(page) if w[0] != "serve"]
    assert scripts or calls
    for words in calls:
        assert command(*words).stdout
    for script in scripts:
        subprocess.run([sys.executable, "-c", script], check=True, env=os.environ)


@each_page
def test_commands_settings_and_links_exist(page):
    text = page.read_text("utf-8")
    for words in commands(page):
        found = cli
        while isinstance(found, click.Group):
            found = found.commands[words.pop(0)]
        known = {name for option in found.params for name in option.opts}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known
    for script in blocks(page, "python"):
        compile(script, page.name, "exec")

    settings = {origin.key for origin in config.explain()}
    sections = {key.partition(".")[0] for key in settings}
    named = [name.lower().replace("__", ".") for name in re.findall(r"EAGLE_RAG_(\w+__\w+)", text)]
    named += [
        n for n in re.findall(r"`([a-z]+(?:\.[a-z_]+)+)`", text) if n.split(".")[0] in sections
    ]
    for tree in map(yaml.safe_load, blocks(page, "yaml")):
        named += [
            f"{a}.{b}" for a in sections & set(tree) if isinstance(tree[a], dict) for b in tree[a]
        ]
    for name in named:
        is_file = name.endswith((".py", ".md"))
        assert is_file or any(
            f"{k}.".startswith(f"{name}.") or name.startswith(f"{k}.") for k in settings
        ), name

    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
