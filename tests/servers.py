"""Real servers on free loopback ports. A missing one skips on a laptop, and fails in CI.

    def test_it(cluster):
        cluster.worker()  # Celery, in processes of its own
        with EagleRAG() as rag:  # the environment now names the four servers
            rag.ingest_text("…")
            cluster.gates["index"].refuse()  # or hang(), then open()

`cluster_parts` is the same without the broker, so that jobs run in the calling process.
Set EAGLE_RAG_TEST_MILVUS_URL to use a real Milvus in place of Milvus Lite.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from tests.gate import Gate


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fresh_name():
    return f"t{uuid.uuid4().hex[:16]}"


class Process:
    """A program that we started, with all its descendants."""

    def __init__(self, words, log, **options):
        self.log = Path(log)
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                list(map(str, words)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        self.pid = self.popen.pid

    def family(self):
        with suppress(psutil.Error):
            if self.popen.poll() is None:
                parent = psutil.Process(self.pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def signal(self, number):
        for member in self.family():
            with suppress(psutil.Error):
                member.send_signal(number)

    def kill(self):
        self.signal(signal.SIGSTOP)  # so that none starts another meanwhile
        self.signal(signal.SIGKILL)
        self.popen.wait()


class Server:
    """Stopping is a crash: nothing gets the time to tidy up."""

    user = None

    def __init__(self, port=None, folder=None):
        self.folder = Path(folder or tempfile.mkdtemp(prefix=f"eagle-{type(self).__name__}-"))
        self.port, self.process = port or free_port(), None

    def launch(self):
        self.process = Process(self.words(), self.folder / "log", user=self.user, cwd=self.folder)

    def start(self):
        if self.process is None:
            self.launch()
        deadline = time.monotonic() + 120
        while not self.answers():
            alive = self.process.popen.poll() is None
            assert alive and time.monotonic() < deadline, self.process.log.read_text()[-2000:]
            time.sleep(0.02)

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        if self.process:
            self.process.kill()
            self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(Server):
    def __init__(self, *place):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        found = shutil.which(
            "initdb", path=os.pathsep.join([*map(str, debian), *os.get_exec_path()])
        )
        if not found:
            missing("PostgreSQL")
        super().__init__(*place)
        self.programs, self.options = Path(found).resolve().parent, ["-c", "fsync=off"]
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        if not (self.folder / "data").exists():
            words = [found, "-D", "data", "-U", "eagle", "-A", "trust", "-E", "UTF8", "--no-sync"]
            subprocess.run(words, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def words(self):
        place = ["-D", "data", "-p", self.port, "-h", "127.0.0.1", "-k", ""]
        return [self.programs / "postgres", *place, *self.options]

    def answers(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def stop(self):
        if self.process:
            self.process.signal(signal.SIGCONT)
            self.process.popen.send_signal(signal.SIGQUIT)  # a crash that frees its shared memory
            self.process.popen.wait()
            self.process = None

    def url(self, name):
        return f"postgresql://eagle@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as conn:
            conn.execute(f"CREATE DATABASE {(name := fresh_name())}")
        return self.url(name)


class Redis(Server):
    """It saves nothing, so a restart wipes it."""

    def words(self):
        program = shutil.which("redis-server") or missing("Redis")
        return [program, "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"


class Milvus(Server):
    def words(self):
        if not find_spec("milvus_lite"):
            missing("Milvus Lite")
        program = Path(sys.executable).with_name("milvus-lite")
        return [program, "server", "--host", "127.0.0.1", "--port", self.port, "--data-dir", "data"]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"


class S3(Server):
    """moto, which keeps everything in memory."""

    def words(self):
        if not find_spec("moto"):
            missing("moto")
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", self.port]

    def new_bucket(self):
        """The settings of `storage` for it."""
        endpoint, name = f"http://127.0.0.1:{self.port}", fresh_name()
        signed = {"Authorization": "AWS4-HMAC-SHA256 Credential=dummy/20200101/us-east-1/s3/x"}
        httpx.put(
            f"{endpoint}/{name}", headers=signed, trust_env=False, timeout=60
        ).raise_for_status()
        keys = {"access_key_id": "dummy", "secret_access_key": "dummy"}
        return {"url": f"s3://{name}/eagle", "endpoint": endpoint, **keys}


class Cluster:
    """An empty deployment on shared servers, each behind a gate of its own."""

    def __init__(self, folder, database_url, index_url, storage, broker_url=None):
        self.folder, self.gates, self.workers = folder, {}, []
        self.variables = {
            "EAGLE_RAG_DATABASE__URL": self._gated("database", database_url),
            "EAGLE_RAG_INDEX__URL": self._gated("index", index_url),
            **{f"EAGLE_RAG_STORAGE__{name.upper()}": value for name, value in storage.items()},
            "EAGLE_RAG_STORAGE__ENDPOINT": self._gated("storage", storage["endpoint"]),
            "EAGLE_RAG_CELERY__SWEEP_INTERVAL": "0.5",
        }
        if broker_url:
            self.variables["EAGLE_RAG_CELERY__BROKER_URL"] = self._gated("broker", broker_url)

    def worker(self, *arguments, **variables):
        """Start `eagle-rag worker`, by default with one process for all queues; do not wait."""
        words = [sys.executable, "-m", "eagle_rag", "worker", *(arguments or ("-c", 1))]
        log = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Process(words, log, env=os.environ | self.variables | variables))
        return self.workers[-1]

    def close(self, quiet=False):
        for worker in self.workers:
            worker.kill()
            if not quiet:
                print(worker.log.read_text()[-5000:])  # pytest shows it if the test failed
        for gate in self.gates.values():
            gate.close()

    def _gated(self, part, url):
        server = urlsplit(url)
        gate = self.gates[part] = Gate(server.hostname, server.port)
        return url.replace(f"{server.hostname}:{server.port}", f"127.0.0.1:{gate.port}")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with S3() as server:
        yield server


@pytest.fixture(scope="session")
def milvus_server():
    if url := os.environ.get("EAGLE_RAG_TEST_MILVUS_URL"):
        yield url.rstrip("/")
    else:
        with Milvus() as server:
            yield server.url


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture
def milvus_url(milvus_server):
    from pymilvus import MilvusClient

    yield f"{milvus_server}/{(prefix := fresh_name())}"
    client = MilvusClient(milvus_server, dedicated=True)
    for name in [name for name in client.list_databases() if name.startswith(prefix)]:
        client.use_database(name)
        for collection in client.list_collections():
            client.drop_collection(collection)
        client.use_database("default")
        client.drop_database(name)
    client.close()


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


def _in_force(made, monkeypatch):
    for name, value in made.variables.items():
        monkeypatch.setenv(name, value)
    yield made
    made.close()


@pytest.fixture
def cluster_parts(home, tmp_path, monkeypatch, postgres_url, milvus_url, bucket):
    """PostgreSQL, Milvus and S3. Name this fixture before `rag`."""
    yield from _in_force(Cluster(tmp_path, postgres_url, milvus_url, bucket), monkeypatch)


@pytest.fixture
def cluster(home, tmp_path, monkeypatch, postgres_url, milvus_url, bucket, redis):
    """Those and Redis: no job runs until `cluster.worker()`. Name this fixture before `rag`."""
    made = Cluster(tmp_path, postgres_url, milvus_url, bucket, redis.url)
    yield from _in_force(made, monkeypatch)
