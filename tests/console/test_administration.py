"""Sources, upkeep, the language model, keys, and the names of knowledge bases."""

import zipfile

from playwright.sync_api import expect

from tests.api.serving import bearer, refused, serving
from tests.evidence import write
from tests.providers import say


def test_a_source_is_added_held_confirmed_paused_and_removed(arrive, inbox):
    user = arrive(server={"allowed_folders": [str(inbox)]})
    write(inbox, {"fees.md": "The fee is ten crowns."})
    user.visit("sources")
    user.press("Add a source")
    user.page.get_by_label("Address").fill(str(inbox))
    user.audit()
    user.confirm("Save and run")
    row = user.row(str(inbox))
    expect(row).to_contain_text("In step")
    expect(row).to_contain_text("every 1 h")

    (inbox / "fees.md").unlink()
    user.press("Run now")
    expect(row).to_contain_text("choose “Run and remove”")
    user.audit()
    user.press("Run and remove")
    user.confirm("Remove them")
    expect(row).to_contain_text("In step")
    assert user.api.rag.documents.list().total == 0

    user.press("Pause")
    expect(row).to_contain_text("Paused")
    user.press(f"Remove {inbox}")
    user.confirm("Remove")
    user.sees("No sources yet")
    user.visit("audit?action=deleted")
    user.sees("Deleted: source")
    with user.page.expect_download() as download:
        user.follow("Export")
    assert "source" in download.value.path().read_text()


def test_rebuild_verify_and_backup(user):
    user.api.add("The crane lifts twelve tonnes.")
    user.visit("upkeep")
    user.press("Rebuild")
    user.confirm("Rebuild")
    expect(user.page.locator(".timeline strong").last).to_have_text("Done")
    user.follow("Upkeep")
    user.press("Verify and repair")
    user.sees("Nothing is wrong.")
    user.follow("Upkeep")
    with user.page.expect_download() as download:
        user.follow("Download a backup")
    assert zipfile.ZipFile(download.value.path()).testzip() is None


def test_a_language_model_is_tested_chosen_and_forgotten(user, llm, home):
    llm.key = "sk-harbour-0123456789"
    user.api.add("The crane lifts twelve tonnes.")
    user.visit("model")
    user.page.get_by_role("textbox", name="Model").fill("scripted")
    user.page.get_by_label("Address").fill(llm.url)
    for key, outcome in (("sk-wrong", "refused the key"), (llm.key, "Answers are written by")):
        assert user.api.rag.language_model.get().origin is None
        user.page.locator("[name=api_key]").fill(key)
        user.press("Test and save")
        user.sees(outcome)
    user.press("Test")  # with the stored key
    user.sees("It works.")
    user.audit()

    user.follow("Ask")
    llm.then(say("Twelve tonnes [1]."))
    expect(user.ask("What does the crane lift?")).to_contain_text("Written by a language model")
    assert user.api.rag.health().probes["llm"].status == "up"
    files = [path for path in home.rglob("*") if path.is_file()]
    assert not [path for path in files if llm.key.encode() in path.read_bytes()]
    elsewhere = user.api.rag.language_model.test("openai", "scripted", f"{llm.url}/other")
    assert elsewhere.key != "accepted" and llm.requests[-1].key != llm.key

    user.follow("Language model")
    user.press("Stop using it")
    user.confirm("Stop")
    user.sees("None is chosen")
    assert not user.api.rag.ask("What does the crane lift?").generated


def test_only_an_operator_chooses_a_model_and_the_settings_win(llm):
    with serving(work=False, llm=llm.settings) as api:
        wanted = {"json": {"provider": "deepseek"}}
        refused(api.put("/admin/language-model", **wanted), 409)
        limited = bearer(api.key("admin", ["default"]))
        api.rag.keys.create("operator", "admin")
        refused(api.put("/admin/language-model", headers=limited, **wanted), 403)
        refused(api.post("/admin/language-model/test", headers=limited, **wanted), 403)


def test_a_new_key_survives_escape_and_the_last_admin_key_is_named(user):
    user.api.rag.keys.create("Ann", "read", groups=["hr"])
    user.sign_in(user.api.key("admin"), "keys")
    user.sees("groups: hr")
    user.api.rag.kbs.create("yard")
    user.press("New key")
    user.page.get_by_label("Name").fill("Ann")
    user.page.get_by_role("checkbox", name="yard").check()
    user.confirm("Make the key")
    user.sees("Here is the key")
    for _ in range(3):
        user.page.keyboard.press("Escape")
    user.confirm("I have saved it")
    for key in user.api.rag.keys.list():
        user.sees(key.id)

    user.press("Revoke test")
    user.sees("This is the last admin key.")
    user.confirm("Cancel")
    user.follow("People")
    expect(user.row("hr")).to_contain_text("Ann (key)")


def test_names_of_knowledge_bases(user):
    user.expected = ("409",)
    user.visit("bases")
    for name in ("Acme Inc.", "हिन्दी", "Default"):
        user.press("New knowledge base")
        user.page.get_by_label("Name").fill(name)
        user.confirm("Create")
    user.sees("'default' exists already")
    assert user.api.rag.kbs.names() >= {"Acme Inc.", "हिन्दी"}
    assert user.api.ok("GET", "/knowledge_bases/Acme Inc.")["name"] == "Acme Inc."
