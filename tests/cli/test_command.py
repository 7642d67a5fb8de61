"""The command, as a person or a script uses it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests import samples

EXAMPLES = Path(__file__).parents[2] / "examples" / "documents"


def test_the_demo_answers_with_file_and_page(command):
    answer = command("ask", "How often must the harbour crane be inspected?", EXAMPLES).stdout
    assert "every six months" in answer
    assert "harbour-handbook.pdf, page 2" in answer
    assert "not found" in command("ask", "Who won the chess olympiad?", EXAMPLES).stdout.lower()


def test_paths_are_the_scope_and_namesakes_are_told_apart(command, inbox):
    for year, fee in (("2030", "ten"), ("2031", "twelve"), ("2031-old", "ninety")):
        (inbox / year).mkdir()
        (inbox / year / "fees.txt").write_text(f"The mooring fee is {fee} crowns.")
    (inbox / "2030" / "fees.txt.bak").write_text("Moorings were free.")
    command("ingest", inbox)

    (answer,) = command.rows(
        "ask", "What is the mooring fee?", inbox / "2030" / "fees.txt", inbox / "2031"
    )

    assert {c["label"] for c in answer["citations"]} == {"2030/fees.txt", "2031/fees.txt"}
    for place, fee in ((inbox / "2031", "twelve"), (inbox / "2030" / "fees.txt", "ten")):
        hits = command.rows("search", "mooring", "--under", place)
        assert [hit["text"] for hit in hits] == [f"The mooring fee is {fee} crowns."]


def test_documents_and_jobs_can_be_followed(command, inbox):
    (inbox / "good\x1b[2J.md").write_text("# Tides\nHigh water is at noon.")
    samples.pdf(inbox / "locked.pdf", ["Secret"], password="sesame")

    done = command("ingest", inbox, "--tag", "sea", "--meta", "year=2031", status=1)

    assert "locked.pdf: The file needs a password" in done.stderr
    (good,) = command.rows("docs", "list", "--status", "ready", "--where", "year>2030")
    assert "Tides" in command("docs", "show", inbox / "good\x1b[2J.md").stdout
    assert "\x1b" not in command("search", "water", "--tag", "sea").stdout
    (cause,) = command.rows("jobs", "list", "--summary", "--state", "failed", "--since", "1h")
    assert (cause["code"], cause["count"]) == ("password", 1)
    assert len(command.rows("jobs", "retry", "--cause", "password", status=1)) == 1
    assert command.rows("jobs", "show", good["job_id"])[0]["log"][-1]["state"] == "SUCCESS"
    command("docs", "rm", good["document_id"])
    assert command.rows("search", "water") == []


def test_a_failed_replacement_says_that_the_old_text_answers(command, inbox):
    samples.pdf(inbox / "fees.pdf", ["The fee is ten crowns."])
    assert "earlier" not in command("ingest", inbox).stderr
    samples.pdf(inbox / "fees.pdf", ["The fee is twelve crowns."], password="sesame")
    for said in (command("ingest", inbox, status=1), command("docs", "list")):
        assert "An earlier version still answers for fees.pdf." in said.stderr


def test_a_misspelt_name_is_pointed_out(command):
    wrong = {"EAGLE_RAG_DATABASE_URL": "postgresql://db/rag", "EAGLE_RAG_PROFILES": "quality"}
    others = {"EAGLE_RAG_SERVICE_HOST": "eagle", "EAGLE_RAG_CELERY_LEASE": "9"}

    said = command("jobs", "list", "--kb", "hrr", **wrong, **others, EAGLE_RAG_CELERY__LEASE="9")

    assert said.stderr.splitlines()[:3] == [
        "EAGLE_RAG_DATABASE_URL sets nothing. Did you mean EAGLE_RAG_DATABASE__URL?",
        "EAGLE_RAG_PROFILES sets nothing. Did you mean EAGLE_RAG_PROFILE?",
        "There is no knowledge base 'hrr'. `eagle-rag kb list` shows them.",
    ]
    assert "knowledge base" not in command("jobs", "list", "--kb", "default").stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "said"),
    [
        (["ingest", "nowhere"], {}, "no file or folder"),
        (["search", " "], {}, "blank"),
        (["search", "x", "--where", "year"], {}, "key=value"),
        (["jobs", "retry"], {}, "--all"),
        (["config"], {"EAGLE_RAG_CELERY__RETRIES": "5"}, "celery.retries: there is no such"),
        (["config"], {"EAGLE_RAG_PROFILE": "fast"}, "no profile 'fast'"),
    ],
)
def test_a_wrong_call_or_setting_exits_with_2(command, arguments, variables, said):
    assert said in command(*arguments, status=2, **variables).stderr


def test_settings_are_layered_and_secrets_are_masked(command):
    Path("settings.yaml").write_text(
        "profile: mine\nprofiles: {mine: {cores: 3, celery: {lease: 7, max_retries: 7}}}\n"
        "celery: {max_retries: 8, retry_backoff: 8}\nserver: {port: 8}"
    )
    Path(".env").write_text("EAGLE_RAG_CELERY__RETRY_BACKOFF=9\nEAGLE_RAG_SERVER__PORT=9")
    variables = {"EAGLE_RAG_SERVER__PORT": "10", "EAGLE_RAG_EMBEDDING__TEXT__API_KEY": "hunter2"}
    variables["EAGLE_RAG_CONFIG_DIR"] = "."

    rows = {r["key"]: (r["value"], r["source"]) for r in command.rows("config", **variables)}

    assert rows["celery.lease"] == (7, "profile mine")
    assert rows["celery.max_retries"] == (8, str(Path("settings.yaml").resolve()))
    assert rows["celery.retry_backoff"] == (9, str(Path(".env").resolve()))
    assert rows["server.port"] == (10, "environment")
    assert "hunter2" not in str(rows)


def test_with_no_model_to_be_had_keywords_still_answer(command, inbox, tmp_path):
    (inbox / "a.txt").write_text("The drawbridge opens at noon.")
    offline = {"HF_HOME": str(tmp_path / "no-models"), "HF_HUB_OFFLINE": "1"}

    (row,) = command.rows("ingest", inbox, status=1, **offline)
    done = command("ask", "When does the drawbridge open?", inbox, **offline)

    assert row["status"] == "searchable" and row["waiting_for"]
    assert "noon" in done.stdout and "Degraded" in done.stderr
    assert command.rows("ingest", inbox)[0]["status"] == "ready"


def test_help_loads_no_heavy_library():
    code = "import sys, eagle_rag.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "sqlalchemy", "fastapi"} & set(loaded)


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_others_work_beside_an_ingest_and_ctrl_c_costs_nothing(command, rag, inbox, eventually):
    from tests.providers import Provider, hang

    (inbox / "first.txt").write_text("Cormorants dry their wings.")
    Path("second.txt").write_text("Terns migrate the farthest.")
    with Provider() as provider:
        provider.always = hang
        names = {"PROVIDER": "openai", "MODEL": "scripted", "BASE_URL": provider.url}
        remote = {f"EAGLE_RAG_EMBEDDING__TEXT__{name}": value for name, value in names.items()}
        remote |= {"EAGLE_RAG_SEARCH__TIMEOUT": "1", "EAGLE_RAG_CORES": "2"}
        first = command.start("ingest", inbox, **remote)
        eventually(lambda: provider.requests)

        (second,) = command.rows("ingest", "second.txt", "--wait", "searchable", **remote)
        assert second["status"] == "searchable"
        assert command.rows("search", "terns", **remote)[0]["name"] == "second.txt"

        os.killpg(first.pid, signal.SIGINT)
        assert first.wait(30) == 130
        assert "Traceback" not in first.stderr.read()

    assert {(job.running, job.failures) for job in rag.jobs.list().items} == {(False, 0)}
    assert [row["status"] for row in command.rows("ingest", inbox, "second.txt")] == ["ready"] * 2
