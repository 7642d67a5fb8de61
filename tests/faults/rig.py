"""A whole deployment of our own to break: servers, workers, the API and a scripted encoder."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import sqlalchemy as sa

from eagle_rag import EagleRAG
from eagle_rag.db.schema import jobs, workers
from tests.faults.library import Library
from tests.providers import Provider
from tests.servers import S3, Cluster, Milvus, Postgres, Process, Redis, free_port, fresh_name

LEASE, BACKOFF = 3, 0.1
ALL_RETRIES = BACKOFF * (1 + 2 + 4) * 1.1
_ROOT = Path(__file__).parents[2]


def install_plugin(folder, name, module):
    (info := folder / f"{name}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1")
    (info / "entry_points.txt").write_text(f"[eagle_rag]\n{name} = {module}")


def until(condition, seconds=120):
    """What the condition gave once it held; None if it never did."""
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result or None


@contextmanager
def small_disk(folder, megabytes):
    """A tmpfs of our own. Gives None where we may not mount one."""
    folder.mkdir()
    words = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(words, capture_output=True).returncode:
        yield None
        return
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    """Use up a small disk. Removing the file that this gives frees it again."""
    assert os.path.ismount(disk)
    with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as ballast:
        while ballast.write(bytes(1 << 16)):
            pass
    return disk / "ballast"


def settings(provider):
    """Short waits, short slices, and models that cost nothing."""
    served = {"model": "scripted", "base_url": provider.url, "api_key": provider.key, "timeout": 3}
    return {
        "celery": {"lease": LEASE, "retry_backoff": BACKOFF, "sweep_interval": 0.4},
        "parsing": {"slice_pages": 2},
        "embedding": {
            "text": served | {"provider": "openai"},
            "visual": served | {"provider": "vllm"},
        },
    }


def variables(tree, prefix="EAGLE_RAG_"):
    found = {}
    for name, value in tree.items():
        if isinstance(value, dict):
            found |= variables(value, f"{prefix}{name.upper()}__")
        else:
            found[prefix + name.upper()] = str(value)
    return found


class Servers(ExitStack):
    def __init__(self):
        super().__init__()
        self.all = self.postgres, self.redis, self.milvus, self.s3 = (
            Postgres(),
            Redis(),
            Milvus(),
            S3(),
        )

    def __enter__(self):
        with ExitStack() as started:
            for server in self.all:
                started.push(server)
                server.launch()
            for server in self.all:
                server.start()
            self.push(started.pop_all())
        return self


class Rig(ExitStack):
    def __init__(self, servers, folder, workers=2, children=1, api=False, without="", **more):
        super().__init__()
        self.servers, self.folder, self.children = servers, folder, children
        self._wanted, self._without, self._more = workers, without, more
        self.api, self._port = None, free_port() if api else None

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self):
        servers = self.servers
        self.provider = self.enter_context(Provider(key=fresh_name()))
        self.disk = self.enter_context(small_disk(self.folder / "disk", 8))
        install_plugin(self.folder, "faults", "tests.faults.plugin")
        places = (servers.postgres.new_database(), f"{servers.milvus.url}/{fresh_name()}")
        self.cluster = Cluster(self.folder, *places, servers.s3.new_bucket())
        self.gates = self.cluster.gates
        self.cluster.variables["EAGLE_RAG_DATABASE__URL"] = places[0]  # it crashes for real
        self.cluster.variables["EAGLE_RAG_CELERY__BROKER_URL"] = servers.redis.url
        self.callback(self.cluster.close, quiet=True)
        self.workers = [self.new_worker() for _ in range(self._wanted)]
        self.library = Library(None, self._port and f"http://127.0.0.1:{self._port}")
        if self._port:
            self.start_api()
            self.callback(lambda: self.api.kill())
        self.connect()
        if self._without != "sweeper":  # which is what reports a worker
            assert until(lambda: len(self.library.query(sa.select(workers))) == self._wanted)

    def environment(self):
        mine = {name: value for name, value in os.environ.items() if "EAGLE_RAG_" not in name}
        paths = [str(self.folder), str(_ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
        return (
            mine
            | self.cluster.variables
            | variables(settings(self.provider))
            | variables(
                {"index": {"timeout": 3}, "storage": {"timeout": 2}, "home": self.folder / "home"}
            )
            | variables(self._more)
            | {"PYTHONPATH": os.pathsep.join(paths), "EAGLE_RAG_PLUGINS__ENABLED": "[faults]"}
            | {"FAULTS_FOLDER": str(self.folder), "FAULTS_WITHOUT": self._without}
        )

    def connect(self):
        """Give the library a client of its own, which goes round the gates."""
        given, s3 = self.cluster.variables, self.servers.s3
        storage = {name: given[f"EAGLE_RAG_STORAGE__{name.upper()}"] for name in _STORAGE}
        prefix = given["EAGLE_RAG_INDEX__URL"].rpartition("/")[2]
        chosen = settings(self.provider)
        chosen["celery"]["broker_url"] = self.servers.redis.url
        rag = EagleRAG(
            self.folder / "client",
            database={"url": given["EAGLE_RAG_DATABASE__URL"]},
            index={"url": f"{self.servers.milvus.url}/{prefix}"},
            storage=storage | {"endpoint": f"http://127.0.0.1:{s3.port}"},
            search={"timeout": 60},
            **chosen,
        )
        self.library.rag = self.enter_context(rag)

    def new_worker(self):
        home = {"EAGLE_RAG_HOME": str(self.disk)} if self.disk else {}
        return self.cluster.worker("-c", self.children, **self.environment() | home)

    def start_api(self):
        words = [sys.executable, "-m", "eagle_rag", "serve", "--port", self._port]
        self.api = Process(words, self.folder / "api.log", env=self.environment(), cwd=self.folder)

    def api_answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self._port}/health/live", trust_env=False)

    def busy(self):
        """By process, the jobs and tokens that it says it works on."""
        found = {}
        for sign in (self.folder / "running").glob("*"):
            with suppress(OSError, ValueError):
                if psutil.pid_exists(int(sign.name)):
                    found[int(sign.name)] = json.loads(sign.read_text())
        return found

    def held(self, leases):
        """Whether the ledger agrees that one of them is still leased."""
        leased = sa.select(jobs.c.job_id, jobs.c.token).where(jobs.c.lease_until.is_not(None))
        return any(list(row) in leases for row in self.library.query(leased))

    def parked_on(self, *parts):
        return self.library.query(sa.select(jobs.c.job_id).where(jobs.c.parked_on.in_(parts)))


_STORAGE = ("url", "access_key_id", "secret_access_key")
