"""The console as a team runs it: on the cluster, behind Apache with HTTPS and under a path."""

import trustme
from playwright.sync_api import expect

from tests import samples
from tests.api.serving import serving
from tests.console.browsing import User
from tests.sources.servers import Serving
from tests.sources.sites import Site


class Proxy(Serving):
    def __init__(self, certificate, behind):
        super().__init__()
        self.behind = behind
        certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "tls.pem")

    def words(self):
        text = f"""
            SSLEngine on
            SSLCertificateFile {self.folder}/tls.pem
            ProxyPreserveHost On
            ProxyPass /rag/ {self.behind}/
        """
        return self.apache("mpm_event authz_core ssl proxy proxy_http", text)


def test_files_a_url_over_tls_and_a_streamed_answer(cluster, browser, inbox, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(trusted := tmp_path / "authority.pem")
    cluster.worker(SSL_CERT_FILE=str(trusted), EAGLE_RAG_URLS__ALLOW_PRIVATE="localhost")
    certificate = authority.issue_cert("localhost")
    with (
        serving(
            server={"allowed_hosts": ["localhost"]}, urls={"allow_private": ["localhost"]}
        ) as api,
        browser.new_context(
            ignore_https_errors=True, viewport={"width": 1360, "height": 1100}
        ) as context,
        Site("localhost", certificate) as site,
        Proxy(certificate, api.address) as proxy,
    ):
        user = User(context, api, f"https://localhost:{proxy.port}/rag")
        user.sign_in(api.key("admin"), "documents")
        assert [cookie["secure"] for cookie in context.cookies()] == [True]
        crane = "The crane must be inspected every six months."
        user.upload(samples.pdf(inbox / "rules.pdf", [crane]))
        site.serve("/", "<title>Ferry</title><p>" + "The ferry leaves at dawn. " * 20)
        user.add_url(site.url)
        expect(user.row("Ready")).to_have_count(2)
        expect(user.row(site.url)).to_contain_text("Ferry")
        user.upload(inbox / "rules.pdf")
        user.sees("1 file unchanged")

        user.follow("Ask")
        expect(user.ask("How often must the crane be inspected?")).to_contain_text(crane)
        assert user.highlighted_ink()[1] is None
        user.follow("Notifications")
        user.sees("Ferry: its text was indexed.")
        user.press("Mark all as read")
        expect(user.page.locator(".unread")).to_have_count(0)
        user.follow("Jobs")
        user.follow("rules.pdf")
        user.sees("began:")
        user.follow("Logs")
        expect(user.page.locator(".log time").first).to_be_visible()
        user.follow("Overview")
        user.sees("Everything works.")
        user.audit()
    assert user.complaints == []
