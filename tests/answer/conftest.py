import pytest

from eagle_rag import EagleRAG
from tests.answer.library import OFFICE, REPORTS, SHOP


def filled(folder, files):
    with EagleRAG(folder, reader={"wait": 600}, search={"timeout": 60}) as rag:
        for name, text in files.items():
            rag.ingest_text(text, name=name, source=name)
        yield rag


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    yield from filled(tmp_path_factory.mktemp("office"), OFFICE)


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    yield from filled(tmp_path_factory.mktemp("reports"), REPORTS)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    yield from filled(tmp_path_factory.mktemp("shop"), SHOP)
