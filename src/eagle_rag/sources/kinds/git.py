"""A branch of a git repository, or a folder of it: git+https://HOST/REPO#BRANCH:FOLDER.

A new commit is fetched, without history, into a folder that is gone after the run. So no copy
outlives a deleted document.
"""

import base64
import os
import re
import shlex
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar
from urllib.parse import quote, urlsplit

from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.sources.kind import (
    NO_SECRETS,
    Context,
    Denied,
    Item,
    Missing,
    Passing,
    Source,
    parsed,
)
from eagle_rag.sources.kinds import programs
from eagle_rag.sources.web import guard
from eagle_rag.sources.web.tunnel import Tunnel

_LOGIN = re.compile(
    r"(?i)authentication failed|could not read (user|pass)|permission denied|: 40[13]"
)
_ABSENT = re.compile(r"(?i)not found|does not appear to be a git|not a tree|not a valid object")
_LASTING = re.compile(r"(?i)certificate|host key|dumb http|error: 30\d|dubious ownership")
_VIEWS = {
    "github.com": "blob",
    "gitlab.com": "-/blob",
    "codeberg.org": "src/branch",
    "bitbucket.org": "src",
}


class Repository(Source):
    options: ClassVar = {"user": "Goes with the secret, where a token alone will not do"}

    def __init__(self, address: str, context: Context) -> None:
        url, _, where = address[len("git+") :].partition("#")
        self._url, self._lock = url.rstrip("/"), threading.Lock()
        self._tunnel: Tunnel | None = None
        self._branch, _, folder = where.partition(":")
        self._folder = folder.strip("/")
        self._parts = urlsplit(url) if url.lower().startswith("file:") else parsed(url)
        if self._parts.scheme in ("file", "ssh"):
            context.require_operator("this machine's files or SSH keys")
        elif self._parts.username or self._parts.query:  # often a token
            raise BadRequest(f"{NO_SECRETS} A user's name goes in the option user.")
        where = f"#{self._branch}:{self._folder}".removesuffix(":").removesuffix("#")
        super().__init__(f"git+{self._url}{where}", context)

    def revision(self) -> str:
        return self._tip[1]

    def items(self) -> Iterator[Item]:
        tree = f"FETCH_HEAD:{self._folder}"
        for record in programs.records(self._git(*self._copy, "ls-tree", "-rlz", tree), b"\0"):
            about, _, path = record.partition(b"\t")
            mode, _, blob, size = about.decode().split()
            if mode.startswith("100"):  # neither a link nor a submodule
                yield Item(path.decode(errors="backslashreplace"), blob, int(size))

    def open(self, item: Item) -> Iterator[bytes]:
        with self._lock:
            copy = self._copy
        return self._git(*copy, "cat-file", "blob", item.version)

    def link(self, item: Item) -> str | None:
        if not (view := _VIEWS.get(host := self._parts.hostname or "")):
            return None
        path = "/".join(filter(None, (self._tip[0].split("/", 2)[-1], self._folder, item.id)))
        return f"https://{host}{urlsplit(self._url).path.removesuffix('.git')}/{view}/{quote(path)}"

    def close(self) -> None:
        if self._tunnel:
            self._tunnel.close()

    @cached_property
    def _tip(self) -> tuple[str, str]:
        """The branch's full name, and its commit."""
        names = (
            [f"refs/{kind}/{self._branch}" for kind in ("heads", "tags")]
            if self._branch
            else ["HEAD"]
        )
        said = b"".join(self._git("ls-remote", "--symref", "--", self._url, *names)).decode()
        commits = {name: commit for commit, name in re.findall(r"(?m)^(\w+)\t(.+)$", said)}
        for name in filter(commits.__contains__, names):
            head = re.search(r"(?m)^ref: (.+)\tHEAD$", said)
            return head[1] if head else name, commits[name]
        raise Missing(
            f"There is no {f'branch {self._branch}' if self._branch else 'commit'} in {self._url}."
        )

    @cached_property
    def _copy(self) -> tuple[str, str]:
        folder = str(self.context.scratch() / "git")
        b"".join(self._git("init", "--quiet", "--bare", "--template=", folder))
        fetch = ("fetch", "--quiet", "--depth=1", "--no-tags", "--", self._url, self._tip[0])
        b"".join(self._git("--git-dir", folder, *fetch))
        return "--git-dir", folder

    def _git(self, *words: str) -> Iterator[bytes]:
        return programs.output(["git", *words], self.context, self._explained, self._variables)

    @cached_property
    def _variables(self) -> dict[str, str]:
        """Only an operator's git has their settings, and so their credentials."""
        context, parts, limits = self.context, self._parts, self.context.settings
        host, allowed = parts.hostname or "", limits.urls.allow_private
        own = {
            k: v
            for k, v in os.environ.items()
            if not re.search("(?i)_proxy$|^GIT_(?!SSH|SSL|CONFIG_GLOBAL)", k)
        }
        if not context.is_operator:
            own = {"PATH": os.environ.get("PATH", ""), "HOME": str(context.scratch())}
            own["GIT_CONFIG_NOSYSTEM"] = "1"
        own |= {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": parts.scheme}
        config = {"gc.auto": "0", "maintenance.auto": "false", "fetch.unpackLimit": "1"}
        silence = round(limits.sources.timeout) or 1
        if parts.scheme == "ssh":
            alias = host if parts.port in (None, 22) else f"[{host}]:{parts.port}"
            pinned: dict[str, object] = {
                "HostName": guard.addresses(host, allowed)[0],
                "HostKeyAlias": alias,
            }
            pinned |= {
                "BatchMode": "yes",
                "ConnectTimeout": silence,
                "ServerAliveInterval": silence,
            }
            given = shlex.join(f"-o{name}={value}" for name, value in pinned.items())
            own["GIT_SSH_COMMAND"] = f"{own.get('GIT_SSH_COMMAND', 'ssh')} {given}"
        elif parts.scheme != "file":
            self._tunnel = Tunnel(limits)
            config |= {"http.proxy": self._tunnel.url, "http.followRedirects": "false"}
            config |= {"http.lowSpeedLimit": "1", "http.lowSpeedTime": str(silence)}
            if authorities := os.environ.get("SSL_CERT_FILE"):
                config["http.sslCAInfo"] = authorities
            if context.secret:
                if parts.scheme == "http":
                    guard.refuse_in_the_clear(host, allowed, "git+https://")
                login = f"{context.options.get('user', 'x-access-token')}:{context.secret}"
                config["http.extraHeader"] = (
                    f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
                )
        # In variables, as any user of the machine can read a command's words.
        for number, (key, value) in enumerate(config.items()):
            own |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return own | {"GIT_CONFIG_COUNT": str(len(config))}

    def _explained(self, _: int, said: str) -> Exception:
        if self._tunnel:
            self._tunnel.raise_fault()
        first = said.partition("\n")[0].removeprefix("fatal: ")[:300].strip().rstrip(".")
        if _LASTING.search(said):
            return Conflict(f"{self.address} cannot be read. git says: {first}.")
        if _LOGIN.search(said):
            return Denied(f"{self.address} refused the login. Check its secret or key.")
        return Missing(f"There is no {self.address}.") if _ABSENT.search(said) else Passing(first)
