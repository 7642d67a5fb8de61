"""Source code, notebooks, and the markup of manuals."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import eagle_rag
from tests.parsing.reading import read, read_text

_LINES = [
    *("def wick(a):", "class Lamp:", "@lit", "    def dim(self):", "        return 1", "# Note"),
    *("function oil() {", "class Jar {", "}", "int f(void) { return 0; } int g() {}", "pumps:"),
    *("", "", "   ", "\t", '"""', "/*", "  - 灯笼\u00a0é\u200b", "\f", "a = b+c-d ~{ e }"),
    *("x" * 1500, "    total += price * count  # and so on" * 5, "        log(user)\n" * 70),
]
_NAMES = ["a.py", "a.js", "a.c", "a.java", "a.rb", "a.yaml", "a.sql", "Makefile"]


def assert_is_the_file(found, source):
    assert "".join(passage.text for passage in found.passages) == source
    lines = source.split("\n")
    for passage in found.passages:
        first, last = passage.lines
        assert passage.kind == "code" and passage.text.strip()
        assert passage.text.rstrip() in "\n".join(lines[first - 1 : last])


@settings(max_examples=150, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(_LINES), max_size=40), st.sampled_from(_NAMES), st.booleans())
def test_any_source_file_read_back_from_its_chunks_is_the_file(tmp_path, lines, name, is_ended):
    source = "\n".join([*lines, "the_end_of_the_file = True"]) + "\n" * is_ended
    assert_is_the_file(read_text(tmp_path, name, source), source)


def test_so_is_our_own_source():
    for path in Path(eagle_rag.__file__).with_name("parsing").rglob("*.py"):
        assert_is_the_file(read(path), path.read_text(encoding="utf-8"))


def test_so_is_one_that_goes_in_slices(tmp_path):
    source = "".join(f"INSERT INTO lamps\n  VALUES ({n});\n\n" for n in range(9000))
    (tmp_path / "a.sql").write_text(source)
    found = read(tmp_path / "a.sql", slice_pages=1)
    assert found.slices > 2
    assert_is_the_file(found, source)


def test_a_long_class_is_cut_at_its_methods_with_their_comments(tmp_path):
    body = "        self.level += 1\n" * 25
    methods = "".join(f"    # Of {n}\n    @safe\n    def {n}(self):\n{body}\n" for n in "abc")
    found = read_text(tmp_path, "a.py", f"import oil\n\n\nclass Lamp:\n{methods}")
    assert [passage.section for passage in found.passages] == ["", "Lamp > b", "Lamp > c"]
    assert found.passages[1].text.startswith("    # Of b\n    @safe\n    def b(self):\n")
    assert (found.survey.format, found.passages[1].lines) == ("python", (34, 61))


@pytest.mark.parametrize(
    ("name", "source", "outline"),
    [
        ("a.py", "class A:\n  def m(self):\n    def inner(): pass", "A >m"),
        ("a.js", "export class A { m() {} }\nexport const f = () => 1, n = 2", "A >m f"),
        ("a.ts", "interface I {}\nnamespace N { export function f() {} }", "I N >f"),
        ("a.tsx", "function C() { return <a/> }", "C"),
        ("a.java", "class A { A() {} void m() {} }", "A >A >m"),
        ("a.go", "package a\ntype T struct{}\nfunc (t *T) M() {}", "T M"),
        ("a.rs", "struct S;\nimpl X for S { fn m() {} }", "S S >m"),
        ("a.c", "struct s {int a;};\nstruct s v;\nstatic int *f(struct s a) {}", "s f"),
        ("a.cpp", "namespace n { template<class T> class A {}; int& A::f() {} }", "n >A >A::f"),
        ("a.cs", "namespace N { class A { void M() {} } }", "N >A >>M"),
        ("a.rb", "module M\n  def m; end\nend", "M >m"),
        ("a.php", "<html><?php function f() {} ?>", "f"),
        ("a.kt", "class A {\n  fun m() {}\n}", "A >m"),
        ("a.swift", "class A { func m() {} }", "A >m"),
        ("a.scala", "object O { def m = 1 }", "O >m"),
        ("a.dart", "class A { void m() {} }", "A >m"),
        ("a.lua", "function a.b() end", "a.b"),
        ("a.sol", "contract C { function f() public {} }", "C >f"),
        ("deploy", "#!/usr/bin/env bash\nf() { a; }", "f"),
        ("a.yml", "a:\n  b:\n    c: 1\nd:\n  - e: 1", "a >b d"),
    ],
)
def test_outlines(tmp_path, name, source, outline):
    found = read_text(tmp_path, name, source).outline
    assert " ".join(">" * (each.level - 1) + each.title for each in found) == outline


def test_a_web_page_that_bears_a_programs_name_is_a_page(tmp_path):
    assert read_text(tmp_path, "index.php", "<!doctype html><p>Open daily").text == "Open daily"


def test_plain_text_and_long_listings_keep_their_indents(tmp_path):
    listing = "if lit:\n    trim()\n\n    return None"
    assert read_text(tmp_path, "a.txt", listing).text == listing
    lines = [f"    print('It is lit. Trim {n}')" for n in range(100)]
    found = read_text(tmp_path, "a.md", "\n".join(["```", *lines, "```"]))
    assert [line for each in found.passages for line in each.text.split("\n")] == lines


RST = """\
=====
Lamps
=====

.. _oil:

.. a private remark
   of two lines

Oil
---

Use ``fill()`` for 2 m\\ :sup:`3` from `the shop <https://example.org/oil>`_.

.. code-block:: python
   :linenos:

   if low:

       fill()

Wicks
-----

.. warning::

   Mind the flame.
"""
ADOC = """\
= Lamps

// a private remark

[[oil]]
== Oil

Use `fill()` [.line-through]#never# for 2 m^3^ from https://example.org/oil[the shop].

[source,python]
----
if low:

    fill()
----

== Wicks

WARNING: Mind the flame.

|===
|Kind |Maker

|Flat
|Ann
|===
"""


@pytest.mark.parametrize(("name", "text"), [("a.rst", RST), ("a.adoc", ADOC)], ids=["rst", "adoc"])
def test_a_manual_has_sections_and_listings(tmp_path, name, text):
    oil, wicks = read_text(tmp_path, name, text).passages
    assert (oil.section, wicks.section) == ("Lamps > Oil", "Lamps > Wicks")
    assert oil.text == (
        "Lamps\n\nOil\n\nUse fill() for 2 m³ from the shop (https://example.org/oil).\n\n"
        "if low:\n\n    fill()"
    )
    assert "Mind the flame." in wicks.text
    assert name == "a.rst" or wicks.text.endswith("| Kind | Maker |\n|---|---|\n| Flat | Ann |")


def test_a_notebook_is_its_cells_and_what_they_printed(tmp_path):
    table = "<table><tr><th>Lamp<th>Hours<tr><td>Storm<td>9</table>"
    outputs = [
        {"output_type": "stream", "text": ["\x1b[32mlit\x1b[0m\n"]},
        {"data": {"image/png": "iVBORw0KGgo", "text/plain": ["<Figure>"]}},
        {"data": {"text/html": [table], "text/plain": "Lamp Hours"}},
        {"ename": "ValueError", "evalue": "no oil", "traceback": ["long"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Burn\n", "How *long*?"]},
        {"cell_type": "code", "source": ["if oil:\n", "\n", "    burn()"], "outputs": outputs},
    ]
    (passage,) = read_text(tmp_path, "a.ipynb", json.dumps({"cells": cells})).passages
    assert passage.section == "Burn" and passage.text == (
        "Burn\n\nHow long?\n\nif oil:\n\n    burn()\n\nOutput:\nlit\n\n"
        "| Lamp | Hours |\n|---|---|\n| Storm | 9 |\n\nError: ValueError: no oil"
    )


@pytest.mark.parametrize("cells", [["lit"], {"a": "lit"}, [{"source": "lit", "outputs": None}]])
def test_a_misshapen_notebook_keeps_its_text(tmp_path, cells):
    assert "lit" in read_text(tmp_path, "a.ipynb", json.dumps({"cells": cells})).text
