"""Whatever the user's rclone reaches: rclone:REMOTE:PATH."""

import datetime
import json
import re
from collections.abc import Iterator, Sequence
from functools import partial

from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.sources.kind import Context, Denied, Item, Missing, Passing, Source
from eagle_rag.sources.kinds import programs

_NO_FOLDER, _NO_FILE, _TEMPORARY = 3, 4, 5  # its exit statuses
# Most of its failures have one status, so only its words tell them apart.
_LOGIN = re.compile(r"(?i)unable to authenticate|unauthori[sz]ed|invalid_grant|logon|token expired")
_NETWORK = re.compile(r"(?i)connect|time ?out|EOF|broken pipe|too many requests|\b(429|50[0234])\b")


class Remote(Source):
    def __init__(self, address: str, context: Context) -> None:
        context.require_operator("rclone")
        # Not a connection string, which would hold its password.
        if not (found := re.fullmatch(r"(?is)rclone:(\w[\w .+@-]*):(.*)", address)):
            raise BadRequest("Write it as rclone:REMOTE:PATH, with a remote from `rclone config`.")
        self._place = f"{found[1]}:{found[2].rstrip('/') or found[2][:1]}"
        super().__init__(f"rclone:{self._place}", context)
        self.place = f"rclone:{self._place}"  # `remote:/` is not `remote:`

    def items(self) -> Iterator[Item]:
        words = ("lsjson", "--recursive", "--files-only", "--no-mimetype")
        for line in programs.records(self._run(words, self._place), b"\n"):
            if line.startswith(b"{"):  # an array, with one item on each line
                it = json.loads(line.rstrip(b",\r"))
                if self._place.endswith((f"/{it['Path']}", f":{it['Path']}")) and self._is_a_file():
                    raise BadRequest(f"{self.address} is a file. Name its folder.")
                date = datetime.datetime.fromisoformat(it["ModTime"]) if it["ModTime"] else None
                size, moment = it["Size"], date.timestamp() if date else None
                yield Item(it["Path"], f"{size} {moment}", None if size < 0 else size, moment)

    def open(self, item: Item) -> Iterator[bytes]:
        gap = "" if self._place.endswith((":", "/")) else "/"
        return self._run(["cat"], self._place + gap + item.id, one_item=True)

    def _is_a_file(self) -> bool:
        return not json.loads(b"".join(self._run(("lsjson", "--stat"), self._place)))["IsDir"]

    def _run(self, words: Sequence[str], place: str, one_item: bool = False) -> Iterator[bytes]:
        silence = f"{self.context.settings.sources.timeout}s"
        usual = (
            "--ask-password=false",
            "--retries=1",
            "--low-level-retries=2",
            f"--timeout={silence}",
        )
        explain = partial(self._explained, one_item)
        return programs.output(["rclone", *words, *usual, "--", place], self.context, explain)

    def _explained(self, one_item: bool, status: int, said: str) -> Exception:
        last = re.sub(r"^[\d/]+ [\d:]+ ", "", said.rpartition("\n")[2])[:300].rstrip(".")
        if _LOGIN.search(last):
            return Denied(f"{self.address} refused the login. rclone says: {last}.")
        if status == _TEMPORARY or (status not in (_NO_FOLDER, _NO_FILE) and _NETWORK.search(last)):
            return Passing(last)
        if one_item:
            return OSError(last)
        if status == _NO_FOLDER and " ERROR : : " in said:
            return Missing(f"There is no folder {self.address}.")
        return Conflict(
            f"{self.address} could not be listed whole, so nothing was changed: {last}."
        )
