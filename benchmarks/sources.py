"""What an unchanged source costs: python -m benchmarks.sources [ITEMS] [KIND ...]

Each kind has a real server on loopback. The first import is not timed, and to make it quick, every
item has the same bytes, which are not downloaded. A bare listing is the kind's own, and no more.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import trustme

from eagle_rag import EagleRAG
from eagle_rag.sources.kinds import kind_of
from eagle_rag.sources.run import Run
from tests.sources import servers

TEXT = b"Subject: Boats\r\n\r\nThe ferry leaves at dawn, from the quay by the harbour office.\r\n"
KINDS = ("folder", "git", "rclone", "dav", "imap", "s3")


def names(count):
    return (f"{number // 250}/note {number}.txt" for number in range(count))


def write(folder, paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(TEXT)
    return folder


def started(stack, server):
    stack.callback(shutil.rmtree, server.folder)
    stack.callback(server.stop)
    server.start()
    return server


def source(kind, count, scratch, stack):
    """The arguments of its sync."""
    login = {"secret": servers.PASSWORD}
    if kind == "dav":
        server = started(stack, servers.Apache())
        write(server.files, names(count))
        return login | {"address": f"dav://ann@localhost:{server.port}/dav"}
    if kind == "imap":
        (authority := trustme.CA()).cert_pem.write_to_path(scratch / "authority.pem")
        os.environ["SSL_CERT_FILE"] = str(scratch / "authority.pem")
        server = started(stack, servers.Dovecot(authority.issue_cert("localhost")))
        box = write(server.files / "ann", (f"cur/{number}:2," for number in range(count)))
        subprocess.run(["chmod", "-R", "a+rwX", box], check=True)
        return login | {"address": f"imap://ann@localhost:{server.port}/INBOX"}
    if kind == "s3":
        from moto.s3.models import s3_backends
        from moto.server import ThreadedMotoServer

        (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
        stack.callback(server.stop)
        backend, bucket = s3_backends["123456789012"]["aws"], f"notes{count}"
        backend.create_bucket(bucket, "us-east-1")
        for name in names(count):
            backend.put_object(bucket, name, TEXT)
        said = {"endpoint": f"http://localhost:{server.get_host_and_port()[1]}"}
        return {
            "address": f"s3://{bucket}",
            "secret": "dummy",
            "options": said | {"access_key_id": "dummy"},
        }
    folder = write(scratch / "files", names(count))
    if kind == "git":
        who = ["-c", "user.name=Benchmarks", "-c", "user.email=benchmarks@example.com"]
        for words in (
            ["init", "-q"],
            ["add", "."],
            [*who, "-c", "gc.auto=0", "commit", "-qm", "Notes"],
        ):
            subprocess.run(["git", "-C", folder, *words], check=True)
    os.environ["RCLONE_CONFIG_HERE_TYPE"] = "local"
    return {"address": {"git": "git+file://", "rclone": "rclone:here:"}.get(kind, "") + str(folder)}


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def measure(kind, count):
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        said = source(kind, count, scratch, stack)
        rag = stack.enter_context(EagleRAG(scratch / "home", urls={"allow_private": ["localhost"]}))
        its_class = kind_of(said["address"], rag.plugins)

        def only_list(run):
            assert sum(1 for _ in run._source.items()) == count

        def bare():
            with patch.object(Run, "run", only_list):
                rag.sources.sync(**said)

        def unchanged():
            assert rag.sources.sync(**said).unchanged == count

        with patch.object(its_class, "open", lambda *_: [TEXT]):
            rag.sources.sync(**said, settle=0)
        with patch.object(its_class, "open", None):
            rounds = [(seconds(bare), seconds(unchanged)) for _ in range(3)]
            tracemalloc.start()
            unchanged()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
    listing, whole = map(min, zip(*rounds, strict=True))
    figures = {
        "listing_s": listing,
        "sync_s": whole,
        "ratio": whole / listing,
        "peak_mb": peak / 1e6,
    }
    return {"kind": kind, "items": count} | {name: round(it, 2) for name, it in figures.items()}


if __name__ == "__main__":
    for each in sys.argv[2:] or KINDS:
        print(json.dumps(measure(each, int(sys.argv[1]) if sys.argv[1:] else 50_000)), flush=True)
