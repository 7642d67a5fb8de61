"""How the console's own files are served."""

from tests.api.serving import refused, serving


def test_files_need_no_key_are_revalidated_and_are_the_only_ones_served():
    with serving(work=False) as api:
        api.key("admin")
        assert "default-src 'none'" in api.get("/").headers["content-security-policy"]
        assert api.get("/console/caller").json()["caller"] is None

        script = api.get("/console/js/main.js")
        assert script.headers["content-type"].startswith("text/javascript")
        known = {"If-None-Match": script.headers["etag"]}
        assert api.get("/console/js/main.js", headers=known).status_code == 304
        assert api.get("/console/js/pages.js", headers=known).status_code == 200
        refused(api.get("/console/%2E%2E/__init__.py"), 404)
