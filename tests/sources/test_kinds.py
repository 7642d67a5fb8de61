"""Every kind of source passes the one contract, against a real server."""

import pytest

from eagle_rag.testing.sources import SourceContract
from tests.sources import remotes
from tests.sources.servers import program
from tests.sources.sites import Site

KINDS = ("folder", "s3", "apache", "wsgidav", "git", "imap", "rclone", "site")


@pytest.mark.usefixtures("loopback")
class TestKinds(SourceContract):
    @pytest.fixture(params=KINDS)
    def remote(self, request, inbox, monkeypatch):
        kind, server = request.param, request.getfixturevalue
        if kind == "folder":
            yield remotes.Folder(inbox, monkeypatch)
            return
        with Site("localhost") as site:
            made = {
                "s3": lambda: remotes.Bucket(server("s3")),
                "git": lambda: remotes.Git(server("apache")),
                "imap": lambda: remotes.Mailbox(server("dovecot")),
                "rclone": lambda: (
                    program("rclone") and remotes.Sftp(server("openssh"), monkeypatch)
                ),
                "site": lambda: remotes.Pages(site),
            }.get(kind, lambda: remotes.Dav(server(kind)))()
            yield made
        made.gate.close()
