"""Real servers for sources, on loopback. Each serves the folder `files`, to `ann` with PASSWORD."""

import base64
import getpass
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.servers import Server, missing

PASSWORD = "correct horse"
NOBODY = 65534 if os.getuid() == 0 else None  # Apache and Dovecot do no work as root


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or missing(name)


class Serving(Server):
    def __init__(self):
        super().__init__()
        self.folder.chmod(0o755)
        (files := self.folder / "files").mkdir()
        files.chmod(0o777)
        self.files = files

    def config(self, text, name="config"):
        (self.folder / name).write_text(text)
        return self.folder / name

    def apache(self, modules, text):
        lines = [
            f"LoadModule {m}_module /usr/lib/apache2/modules/mod_{m}.so" for m in modules.split()
        ]
        lines += [f"User #{NOBODY}", f"Group #{NOBODY}"] * bool(NOBODY)
        lines += ["ServerName localhost", f"Listen 127.0.0.1:{self.port}", "PidFile pid"]
        lines += [f"ServerRoot {self.folder}", f"DefaultRuntimeDir {self.folder}", "ErrorLog log"]
        return [program("apache2"), "-DFOREGROUND", "-f", self.config("\n".join([*lines, text]))]


class Apache(Serving):
    """WebDAV under /dav, and git's own back end under /git."""

    def words(self):
        digest = base64.b64encode(hashlib.sha1(PASSWORD.encode()).digest()).decode()
        modules = "mpm_prefork authn_core authn_file authz_core authz_user auth_basic alias env cgi"
        git = subprocess.check_output(["git", "--exec-path"], text=True).strip()
        text = f"""
            CustomLog {self.folder}/requests "%m %U"
            Alias /dav {self.files}
            ScriptAlias /git/ {git}/git-http-backend/
            SetEnv GIT_PROJECT_ROOT {self.files}
            SetEnv GIT_HTTP_EXPORT_ALL 1
            SetEnv GIT_CONFIG_GLOBAL {self.config("[safe]" + chr(10) + "directory = *", "git")}
            DavLockDB {self.files}/.locks
            <Location /dav>
                Dav On
            </Location>
            <Location />
                AuthType Basic
                AuthName tests
                AuthUserFile {self.config(f"ann:{{SHA}}{digest}", "users")}
                Require valid-user
            </Location>
        """
        return self.apache(f"{modules} dav dav_fs", text)


class WsgiDav(Serving):
    def words(self):
        text = f"""
            host: 127.0.0.1
            port: {self.port}
            verbose: 1
            provider_mapping: {{/dav: {self.files}}}
            simple_dc: {{user_mapping: {{"*": {{ann: {{password: {PASSWORD}}}}}}}}}
            http_authenticator: {{accept_basic: true, default_to_digest: false}}
        """
        wsgidav = Path(sys.executable).with_name("wsgidav")
        return [wsgidav, "--config", self.config(text, "config.yaml")]


class Dovecot(Serving):
    """Each user has a Maildir. It offers STARTTLS with a certificate for `localhost`."""

    def __init__(self, certificate):
        super().__init__()
        certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "tls.pem")

    def words(self):
        me = "nobody" if NOBODY else getpass.getuser()
        own = f"default_internal_user = {me}\ndefault_login_user = {me}" * (not NOBODY)
        text = f"""
            {own}
            base_dir = {self.folder}/run
            state_dir = {self.folder}/state
            log_path = {self.folder}/log
            protocols = imap
            listen = 127.0.0.1
            ssl_cert = <{self.folder}/tls.pem
            ssl_key = <{self.folder}/tls.pem
            auth_failure_delay = 0
            mail_fsync = never
            mail_location = maildir:{self.files}/%u
            namespace inbox {{
                inbox = yes
                mailbox Trash {{
                    special_use = \\Trash
                }}
            }}
            passdb {{
                driver = passwd-file
                args = username_format=all {self.config(f"all:{{PLAIN}}{PASSWORD}", "users")}
            }}
            userdb {{
                driver = static
                args = uid={NOBODY or os.getuid()} gid={NOBODY or os.getgid()} home={self.files}/%u
            }}
            service anvil {{
                chroot =
                unix_listener anvil-auth-penalty {{
                    mode = 0
                }}
            }}
            service imap-login {{
                chroot =
                inet_listener imap {{
                    port = {self.port}
                }}
                inet_listener imaps {{
                    port = 0
                }}
            }}
        """
        return [program("dovecot"), "-F", "-c", self.config(text)]


class OpenSsh(Serving):
    """It lets the present user in with the key `good`, and not with `bad`."""

    def words(self):
        for name in ("host", "good", "bad"):
            made = ["-q", "-t", "ed25519", "-N", "", "-f", self.folder / name]
            subprocess.run([program("ssh-keygen"), *made], check=True)
        if NOBODY:
            Path("/run/sshd").mkdir(exist_ok=True)
        text = f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {self.folder}/host
            AuthorizedKeysFile {self.folder}/good.pub
            PidFile none
            StrictModes no
            UsePAM yes
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            MaxStartups 100
            Subsystem sftp internal-sftp
        """
        return [program("sshd"), "-D", "-e", "-f", self.config(text)]
