"""Real servers on free loopback ports. A missing one skips on a laptop, and fails in CI."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.program = shutil.which(
            "pg_ctl", path=os.pathsep.join([*map(str, debian), *os.get_exec_path()])
        )
        if not self.program:
            missing("PostgreSQL")
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="eagle-pg-")), free_port()
        if self.user:
            shutil.chown(self.folder, self.user)
        self._control("init", "-o", "-U eagle -A trust -E UTF8 --no-sync")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._control("start", "-w", "-o", options, "-l", self.folder / "log")

    def stop(self):
        self._control("stop", "-m", "immediate")

    def new_database(self):
        import psycopg

        address, name = f"postgresql://eagle@127.0.0.1:{self.port}", f"t{uuid.uuid4().hex}"
        with psycopg.connect(f"{address}/postgres", autocommit=True) as conn:
            conn.execute(f"CREATE DATABASE {name}")
        return f"{address}/{name}"

    def _control(self, *words):
        words = [self.program, "-D", self.folder / "data", *words]
        subprocess.run(
            words, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    server.start()
    yield server
    server.stop()
    shutil.rmtree(server.folder)


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
