"""The store, in a folder and on S3."""

import io
import os
import time

import pytest

from eagle_rag import EagleRAG, config
from eagle_rag.errors import BadSetting, NotFound, Unavailable
from eagle_rag.storage import Store
from tests.gate import Gate

BIG = os.urandom(6 << 20)  # more than one part of an upload


def opened(storage):
    settings = config.load(storage=storage)
    return Store(settings.storage, settings.home)


@pytest.fixture(params=["folder", "s3"])
def store(request):
    return opened(request.getfixturevalue("bucket") if request.param == "s3" else {})


@pytest.fixture
def gate(s3, bucket):
    made = Gate("127.0.0.1", s3.port)
    bucket["endpoint"] = f"http://127.0.0.1:{made.port}"
    yield made
    made.close()


@pytest.mark.parametrize("data", [b"", b"small", BIG], ids=len)
def test_bytes_come_back_until_they_are_deleted(store, data):
    store.probe()
    key = store.put(io.BytesIO(data))
    with store.local(key) as path:
        assert path.read_bytes() == b"".join(store.stream(key)) == data
    assert [name for name, _ in store.listing()] == [key]
    store.delete([key, key])
    assert list(store.listing()) == []
    with pytest.raises(NotFound), store.local(key):
        pass


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_new_home_is_private_whichever_part_makes_it(tmp_path):
    for name in ("runner", "store"):
        with EagleRAG(tmp_path / name) as rag:
            rag.runner.start() if name == "runner" else rag.parts.store.probe()
        assert (tmp_path / name).stat().st_mode & 0o077 == 0


def test_a_big_file_is_fetched_once_for_all_slices_and_then_removed(bucket, gate, home):
    key = opened(bucket).put(io.BytesIO(BIG))
    with opened(bucket).local(key):
        gate.refuse()
    with opened(bucket).local(key) as path:
        assert path.read_bytes() == BIG
    (kept,) = (home / "downloads").iterdir()
    os.utime(kept, (time.time() - 100,) * 2)
    opened(bucket).trim()
    assert not kept.exists()


@pytest.mark.parametrize("outage", ["refuse", "hang"])
def test_an_outage_is_named(bucket, gate, outage):
    key = opened(bucket).put(io.BytesIO(b"kept"))
    store = opened(bucket | {"timeout": 0.2})
    getattr(gate, outage)()
    for call in (store.probe, lambda: list(store.stream(key)), lambda: store.delete([key])):
        with pytest.raises(Unavailable, match="storage is unavailable"):
            call()


def test_a_missing_bucket_is_an_outage_and_not_a_lost_file(bucket):
    store = opened(bucket | {"url": "s3://misspelt"})
    for call in (store.probe, lambda: list(store.stream("originals/a"))):
        with pytest.raises(Unavailable, match="bucket does not exist"):
            call()


@pytest.mark.parametrize("keys", [{}, {"access_key_id": "half"}])
def test_s3_with_no_keys_is_refused_before_any_client_is_made(monkeypatch, keys):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with pytest.raises(BadSetting, match="credentials: role"):
        config.load(storage={"url": "s3://bucket", **keys})
