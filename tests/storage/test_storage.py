"""The store, in a folder and on S3."""

import io
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from eagle_rag import EagleRAG, config
from eagle_rag.errors import BadSetting, NotFound, Unavailable
from eagle_rag.storage import Store, new_keys
from tests.gate import Gate
from tests.inside import beside
from tests.relays import strict_s3

BIG = os.urandom(6 << 20)  # more than one part of an upload


def put(store, data):
    (key,) = new_keys(1)
    store.put({key: io.BytesIO(data)})
    return key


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
    key = put(store, data)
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
            rag.runner.start() if name == "runner" else beside(rag).store.probe()
        assert (tmp_path / name).stat().st_mode & 0o077 == 0


def test_a_big_file_is_fetched_once_for_all_slices_and_then_removed(bucket, gate, home):
    key = put(opened(bucket), BIG)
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
    key = put(opened(bucket), b"kept")
    store = opened(bucket | {"timeout": 0.2})
    getattr(gate, outage)()
    calls = [store.probe, lambda: list(store.stream(key)), lambda: store.delete([key])]
    for call in (*calls, lambda: put(store, BIG)):
        with pytest.raises(Unavailable, match="storage is unavailable"):
            call()


@pytest.mark.parametrize("size", [3 << 20, len(BIG)], ids=["whole", "in parts"])
def test_an_upload_may_take_longer_than_the_timeout(bucket, gate, size):
    store = opened(bucket | {"timeout": 2})
    gate.slow(size / 3)
    key = put(store, BIG[:size])
    gate.slow(None)
    assert b"".join(store.stream(key)) == BIG[:size]


def test_a_server_that_hangs_in_mid_upload_is_noticed(bucket, gate, eventually):
    store = opened(bucket | {"timeout": 1})
    gate.slow(1 << 20)
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(put, store, BIG)
        eventually(lambda: gate.passed > 100_000 or upload.done())
        gate.hang()
        try:
            assert isinstance(upload.exception(timeout=60), Unavailable)
        finally:
            gate.refuse()


@pytest.fixture
def requests(s3, bucket):
    with strict_s3(s3.port) as (bucket["endpoint"], seen):
        yield seen


def test_originals_are_deleted_from_a_server_with_no_bulk_delete(bucket, requests):
    store = opened(bucket)
    store.delete([put(store, b"one"), put(store, b"two")])
    assert list(store.listing()) == []


@pytest.mark.parametrize(
    "stray",
    [
        {"AWS_SESSION_TOKEN": "stray", "AWS_ACCESS_KEY_ID": "x", "AWS_SECRET_ACCESS_KEY": "x"},
        {"AWS_TOKEN": "stray"},
        {"AWS_SKIP_SIGNATURE": "true"},
        {"AWS_ENDPOINT_URL_S3": "http://127.0.0.1:{port}"},
    ],
    ids=lambda stray: next(iter(stray)),
)
def test_configured_keys_and_endpoint_are_not_mixed_with_the_environments(
    s3, bucket, requests, monkeypatch, stray
):
    for name, value in stray.items():
        monkeypatch.setenv(name, value.format(port=s3.port))
    opened(bucket).probe()
    (headers,) = requests
    assert "Credential=dummy/" in headers["Authorization"]
    assert "X-Amz-Security-Token" not in headers


def test_keys_from_the_environment_keep_their_session_token(bucket, requests, monkeypatch):
    for name in ("access_key_id", "secret_access_key"):
        monkeypatch.setenv(f"AWS_{name.upper()}", bucket.pop(name))
    monkeypatch.setenv("AWS_SESSION_TOKEN", "theirs")
    opened(bucket).probe()
    assert [headers["X-Amz-Security-Token"] for headers in requests] == ["theirs"]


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
