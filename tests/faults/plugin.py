"""The suite's plugin: a parser that dies of one file, and the wiretap for Celery's workers."""

import ctypes

from eagle_rag.plugins import hookimpl


@hookimpl
def parse(name):
    if name.startswith("poison"):
        ctypes.string_at(0)


@hookimpl
def celery_modules():
    return ["tests.faults.tapped_worker"]
