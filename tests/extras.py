"""Tests of an extra are skipped where it is not installed, except in CI."""

import os
from importlib.util import find_spec

import pytest


def needs(module):
    missing = not find_spec(module) and not os.environ.get("CI")
    return pytest.mark.skipif(missing, reason=f"{module} is not installed")
