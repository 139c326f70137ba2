"""A small web server that notes each request: a host, a package mirror and a proxy in one.

As a script it takes a folder and ports, and serves until its input closes.
"""

import base64
import io
import json
import select
import socket
import ssl
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

TOKEN = "mirror-canary-5678"
_LOGINS = (f"Bearer {TOKEN}", f"Basic {base64.b64encode(f'me:{TOKEN}'.encode()).decode()}")
_TLS_PORTS = (443, 8443)


class Site:
    """What lies under /private/ needs the token. A file that starts with `-> ` redirects."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        (folder / "requests").touch()
        (folder / "requests").chmod(0o666)

    def put(self, path, content):
        file = self.folder / "pages" / path.strip("/") / "content"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def requests(self):
        """Each as method, host, path and whether it had the token."""
        lines = (self.folder / "requests").read_text().splitlines()
        return [tuple(json.loads(line)) for line in lines]

    def serve(self, port=0, address="127.0.0.1"):
        server = ThreadingHTTPServer((address, port), partial(_Handler, self.folder))
        if port in _TLS_PORTS:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.folder / "identity.pem")
            server.socket = context.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def add_wheel(self, index, name, files_at=""):
        """A package whose module says `VALUE = 42`."""
        file, info, packed = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info", io.BytesIO()
        with zipfile.ZipFile(packed, "w") as wheel:
            wheel.writestr(f"{name}.py", "VALUE = 42\n")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
            )
            tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            wheel.writestr(f"{info}/WHEEL", tags)
            wheel.writestr(f"{info}/RECORD", "")
        link = f"{files_at or f'{index}/../files'}/{file}"
        self.put(urlsplit(link).path, packed.getvalue())
        self.put(f"{index}/{name}", f'<html><a href="{link}">{file}</a></html>')

    def add_tarball(self, registry, name):
        """A package that exports 42."""
        manifest, packed = {"name": name, "version": "1.0.0"}, io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            files = {"package.json": json.dumps(manifest), "index.js": "module.exports = 42"}
            for path, text in files.items():
                (entry := tarfile.TarInfo(f"package/{path}")).size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        link = f"{registry}/{name}/-/{name}-1.0.0.tgz"
        versions = {"1.0.0": manifest | {"dist": {"tarball": link}}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        self.put(urlsplit(link).path, packed.getvalue())
        self.put(urlsplit(f"{registry}/{name}").path, json.dumps(listing))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, folder, *arguments):
        self._folder = folder
        super().__init__(*arguments)

    def do_GET(self):
        path, login = urlsplit(self.path).path, self.headers["authorization"]
        file = self._folder / "pages" / path.strip("/") / "content"
        self._note(login in _LOGINS)
        if path.startswith("/private/") and login not in _LOGINS:
            self._answer(401, b"Who are you?")
        elif not file.is_file():
            self._answer(404, f"Nothing here for {login}".encode())
        elif (content := file.read_bytes()).startswith(b"-> "):
            self._answer(302, b"", location=content[3:].decode())
        else:
            kinds = {b"{": "application/json", b"<": "text/html"}
            self._answer(200, content, **{"content-type": kinds.get(content[:1], "text/plain")})

    do_HEAD = do_PUT = do_GET  # noqa: N815

    def do_CONNECT(self):
        self._note(self.headers["proxy-authorization"] in _LOGINS)
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.send_response(200)
            self.end_headers()
            ends = {far: self.connection, self.connection: far}
            while chunk := (ready := select.select(ends, [], [])[0][0]).recv(65536):
                ends[ready].sendall(chunk)
        self.close_connection = True

    def log_message(self, *_):
        pass

    def _note(self, has_token):
        with (self._folder / "requests").open("a") as log:
            log.write(json.dumps([self.command, self.headers["host"], self.path, has_token]) + "\n")

    def _answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


if __name__ == "__main__":
    for given in sys.argv[2:]:
        Site(Path(sys.argv[1])).serve(int(given), "0.0.0.0")
    print("Serving", flush=True)
    sys.stdin.read()
