"""A web server on loopback."""

import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site:
    """`pages` maps a path to HTML, or to a function that answers the call itself."""

    def __init__(self, name, certificate=None):
        self.pages, self.asked, self.connections = {}, [], 0
        self.otherwise = reply("Not here", status=404)
        self.closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Call)
        self._server.site = self
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http{'s' * bool(certificate)}://{name}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def serve(self, path, page):
        self.pages[path] = page
        return self.url + path


class _Server(ThreadingHTTPServer):
    def verify_request(self, *_):
        self.site.connections += 1
        return True


class _Call(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server.site
        site.asked.append(self.path)
        page = site.pages.get(self.path, site.otherwise)
        with suppress(OSError):
            (reply(page) if isinstance(page, str) else page)(self)

    do_POST = do_PUT = do_PROPFIND = do_GET

    def begin(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def reply(body, kind="text/html", status=200, **headers):
    data = body.encode() if isinstance(body, str) else body

    def answer(call):
        call.begin(status, **{"Content_Type": kind, "Content_Length": len(data)} | headers)
        call.wfile.write(data)

    return answer


def redirect(to, **headers):
    return reply("", status=302, Location=to, **headers)


def in_turn(*replies):
    """Each reply once, and the last one ever after."""
    waiting = list(replies)
    return lambda call: (waiting.pop(0) if waiting[1:] else waiting[0])(call)
