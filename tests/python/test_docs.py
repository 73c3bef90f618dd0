"""Runs the examples in docstrings and in the manual."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "name",
    [
        "",
        "._edges",
        "._sql",
        "._table",
        ".datafusion",
        ".polars",
        ".array._search",
        ".array._where",
        ".array._windows",
    ],
)
def test_docstrings(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"binfuse{name}"))
    assert attempted > 0 and failed == 0


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/arrays.md"])
def test_pages(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
