"""The deployment files, as far as they can be checked with no container engine."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import dotenv
import pytest
import yaml

from eagle_rag import config
from eagle_rag.cli import cli

DEPLOY = Path(__file__).parents[2] / "deploy"


def accepts(words):
    name, *rest = words
    return cli.commands[name].make_context(name, rest)


@pytest.mark.skipif(os.name != "posix", reason="runs a shell script")
def test_compose_gives_settings_and_commands_that_the_product_accepts(tmp_path, monkeypatch):
    script = shutil.copy(DEPLOY / "make-secrets.sh", tmp_path)
    subprocess.run(["sh", script], check=True)
    secrets = dotenv.dotenv_values(tmp_path / ".env")
    subprocess.run(["sh", script], check=True)
    assert dotenv.dotenv_values(tmp_path / ".env") == secrets
    assert len(set(secrets.values())) == len(secrets)
    text = (DEPLOY / "compose.yaml").read_text()
    services = yaml.safe_load(re.sub(r"\$\{(\w+)[^}]*\}", lambda m: secrets[m[1]], text))[
        "services"
    ]

    for name, service in services.items():
        assert re.search(r":v?\d+\.\d+", service["image"]) and service["mem_limit"]
        assert "healthcheck" in service or name in ("migrate", "volumes")
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        if service["image"].startswith("eagle-rag"):
            assert accepts(service.get("command", ["serve"]))
        else:
            assert "user" in service or name == "volumes"
    for name, value in services["api"]["environment"].items():
        monkeypatch.setenv(name, value)
    assert config.load().storage.on_s3


def test_kubernetes_gives_settings_and_commands_that_the_product_accepts(monkeypatch):
    settings, *rest = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    for name, value in settings["data"].items():
        monkeypatch.setenv(name, value)
    assert config.load(storage={"access_key_id": "dummy", "secret_access_key": "dummy"}).index.url
    for pod in [item["spec"]["template"]["spec"] for item in rest if item["kind"] != "Service"]:
        assert accepts(pod["containers"][0].get("args", ["serve"]))
