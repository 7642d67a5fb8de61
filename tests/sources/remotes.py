"""The other side of each kind of source."""

import base64
import getpass
import hashlib
import os
import subprocess
from contextlib import contextmanager
from email.message import EmailMessage
from urllib.parse import quote, urlsplit

from imapclient import IMAPClient
from obstore.store import S3Store

from eagle_rag.testing.sources import Remote
from tests.gate import Gate
from tests.servers import fresh_name
from tests.sources.servers import PASSWORD
from tests.sources.sites import reply


class Gated(Remote):
    """Its server is behind a gate, which cuts a listing in its middle."""

    def __init__(self, port):
        self.gate, self._listed = Gate("127.0.0.1", port), 0
        self.host = f"localhost:{self.gate.port}"

    def sync(self, rag, **more):
        before = self.gate.relayed
        done = super().sync(rag, **more)
        self._listed = self.gate.relayed - before
        return done

    @contextmanager
    def outage(self):
        self.gate.refuse_after(self._listed // 3)  # a run with a removal lists twice
        yield
        self.gate.open()


class OnDisk:
    def put(self, texts):
        for name, text in texts.items():
            (path := self.folder / f"{name}.txt").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def delete(self, *names):
        for name in names:
            (self.folder / f"{name}.txt").unlink()

    def rename(self, old, new):
        (path := self.folder / f"{new}.txt").parent.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{old}.txt").rename(path)


class Folder(OnDisk, Remote):
    def __init__(self, folder, monkeypatch):
        self.folder, self.address, self.missing = folder, str(folder), f"{folder}-not"
        self._monkeypatch = monkeypatch

    @contextmanager
    def outage(self):
        usual = os.scandir

        def broken(path):
            if path == str(self.folder):
                raise OSError(5, "Input/output error")
            return usual(path)

        with self._monkeypatch.context() as patch:
            patch.setattr(os, "scandir", broken)
            yield


class Dav(OnDisk, Gated):
    def __init__(self, server):
        super().__init__(server.port)
        self.folder = server.files / f"my {fresh_name()}"
        self.folder.mkdir()
        self.address = f"dav://ann@{self.host}/dav/{quote(self.folder.name)}/"
        self.missing = f"{self.address}not"
        self.login, self.wrong_login = {"secret": PASSWORD}, {"secret": "wrong"}


class Sftp(OnDisk, Gated):
    def __init__(self, server, monkeypatch):
        super().__init__(server.port)
        (folder := server.files / fresh_name()).mkdir()
        self.folder, self._server, self._monkeypatch = folder, server, monkeypatch
        said = {"type": "sftp", "host": "127.0.0.1", "port": self.gate.port, "shell_type": "none"}
        said |= {"user": getpass.getuser(), "key_file": server.folder / "good"}
        lines = [f"{name} = {value}" for name, value in said.items()]
        (config := folder.with_suffix(".conf")).write_text("\n".join(["[nas]", *lines]))
        monkeypatch.setenv("RCLONE_CONFIG", str(config))
        self.address, self.missing = f"rclone:nas:{folder}", f"rclone:nas:{folder}/not"
        self.wrong_login = {"key": "bad"}

    def sync(self, rag, key=None, **more):
        if key:
            self._monkeypatch.setenv("RCLONE_SFTP_KEY_FILE", str(self._server.folder / key))
        return super().sync(rag, **more)


class Git(OnDisk, Gated):
    """The source is the folder `docs` of the branch `work`."""

    def __init__(self, server):
        super().__init__(server.port)
        self.top = server.files / fresh_name()
        (folder := self.top / "docs").mkdir(parents=True)
        (self.top / "outside.txt").write_text("Marker outside ends.")
        self.folder = folder
        self.git("init", "-q", "-b", "work")
        self.address = f"git+http://{self.host}/git/{self.top.name}#work:docs"
        self.missing = self.address.replace("#work", "#not")
        self.login = {"secret": PASSWORD, "options": {"user": "ann"}}
        self.wrong_login = {"secret": "wrong"}

    def git(self, *words):
        who = ["-c", "user.name=Tests", "-c", "user.email=tests@example.com"]
        subprocess.run(["git", "-C", self.top, *who, *words], check=True)

    def _commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")

    def put(self, texts):
        super().put(texts)
        self._commit()

    def delete(self, *names):
        super().delete(*names)
        self._commit()

    def rename(self, old, new):
        super().rename(old, new)
        self._commit()


class Bucket(Gated):
    def __init__(self, server):
        super().__init__(server.port)
        made = server.new_bucket()
        name, keys = urlsplit(made.pop("url")).netloc, {"access_key_id": "dummy"}
        self.store = S3Store(name, prefix="my docs", **made, client_options={"allow_http": True})
        self.address, self.missing = f"s3://{name}/my docs/", f"s3://{name}/my"
        self.login = {"secret": "dummy", "options": keys | {"endpoint": f"http://{self.host}"}}

    def put(self, texts):
        for name, text in texts.items():
            self.store.put(f"{name}.txt", text.encode())

    def delete(self, *names):
        self.store.delete([f"{name}.txt" for name in names])

    def rename(self, old, new):
        self.store.rename(f"{old}.txt", f"{new}.txt")


class Mailbox(Gated):
    """A name is a message's subject, after its folder."""

    edits_in_place = False

    def __init__(self, server):
        super().__init__(server.port)
        user, self._places = f"{fresh_name()}@example.com", {}
        self.client = IMAPClient("127.0.0.1", server.port, ssl=False)
        self.client.login(user, PASSWORD)
        self.address = f"imap://{user}@{self.host}"
        self.missing = f"{self.address}/not"
        self.login, self.wrong_login = {"secret": PASSWORD}, {"secret": "wrong"}

    def put(self, texts):
        self.delete(*texts.keys() & self._places.keys())
        by_folder = {}
        for name, text in texts.items():
            message = EmailMessage()
            message["Subject"], message["Date"] = name, "Tue, 2 Mar 2021 12:00:00 +0000"
            message["From"] = "ann@example.com"
            message.set_content(text)
            by_folder.setdefault(self._folder(name), []).append(message.as_bytes())
            self._places[name] = self._folder(name)
        for folder, messages in by_folder.items():
            self._make(folder)
            self.client.multiappend(folder, messages)

    def delete(self, *names):
        for name in names:
            self.client.delete_messages(self._find(name))
            self.client.expunge()

    def rename(self, old, new):
        self.client.move(self._find(old), self._make(self._folder(new)))

    def _folder(self, name):
        return name.rpartition("/")[0].replace("/", ".") or "INBOX"

    def _make(self, folder):
        if not self.client.folder_exists(folder):
            self.client.create_folder(folder)
        return folder

    def _find(self, name):
        self.client.select_folder(self._places.pop(name))
        return self.client.search(["BODY", f"Marker {name} ends"])


class Pages(Gated):
    """A site whose first page links to the others. Each has an ETag."""

    many, renames_in_place = 150, False

    def __init__(self, site):
        super().__init__(site.port)
        self._site, self._texts, self.sent = site, {}, []
        self.address, self.missing = f"http://{self.host}/docs/", f"http://{self.host}/not/"
        self.login = {"secret": PASSWORD, "options": {"delay": "0", "user": "ann"}}
        self.wrong_login = {"secret": "wrong"}

    def put(self, texts):
        self._texts |= texts
        paths = {name: f"/docs/{quote(name)}" for name in self._texts}
        index = "".join(f'<p><a href="{path}">A page</a>' for path in sorted(paths.values()))
        bodies = {paths[name]: f"<p>{text}" for name, text in self._texts.items()}
        self._site.pages = {
            path: self._page(f"<title>Title</title><h1>Docs</h1>{body}")
            for path, body in {"/docs/": index, **bodies}.items()
        }

    def delete(self, *names):
        self._texts = {name: text for name, text in self._texts.items() if name not in names}
        self.put({})

    def rename(self, old, new):
        self.put({new: self._texts.pop(old)})

    def _page(self, html):
        tag = f'"{hashlib.sha256(html.encode()).hexdigest()}"'
        login = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()

        def answer(call):
            if call.headers["Authorization"] != f"Basic {login}":
                return reply("", status=401)(call)
            if call.headers["If-None-Match"] == tag:
                return call.begin(304)
            self.sent.append(call.path)
            return reply(html, ETag=tag)(call)

        return answer
