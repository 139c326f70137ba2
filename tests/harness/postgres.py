"""A real Postgres of the tests' own, on loopback, and a wire to it that can be cut."""

import itertools
import os
import pwd
import select
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psycopg

from tests.harness.programs import need
from treadle_core.store.postgres import Postgres

PASSWORD = "dummy-database-password"
# Where Debian keeps the server's programs, the newest first.
_FOLDERS = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)


class Cluster:
    def __init__(self, *, is_durable=False):
        self.programs = Path(need("initdb", _FOLDERS, called="Postgres")).resolve().parent
        self._settings = "" if is_durable else "-c fsync=off"
        self._numbers = itertools.count()
        # Postgres refuses to run as root.
        self._user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="treadle-postgres-"))
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            os.chown(self.folder, self._user, -1)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        login = ("--username=treadle", "--pwfile=password", "--auth=password")
        self._run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", *login)
        self.control("start")
        Postgres(self.create("ready", template="template0")).close()
        return self

    def __exit__(self, *_):
        self.control("stop", "--mode=immediate")
        shutil.rmtree(self.folder)

    def control(self, *arguments):
        where = f"-h 127.0.0.1 -p {self.port} -k '' {self._settings}"
        self._run("pg_ctl", *arguments, "--wait", "--log=log", "--options", where)

    def create(self, name=None, template="ready"):
        """By default it has the schema already, which saves each test a second."""
        name = name or f"test{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def drop(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def url(self, name):
        return f"postgresql://treadle:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self.programs / program, "--pgdata=data", *arguments]
        env = {"PATH": os.defpath}
        done = subprocess.run(
            command, cwd=self.folder, env=env, user=self._user, capture_output=True
        )
        assert done.returncode == 0, done.stderr


class Wire:
    """Passes bytes to the cluster. While it is cut they wait, as they would on a dead network."""

    def __init__(self, cluster, url):
        self._port = cluster.port
        self._door = socket.create_server(("127.0.0.1", 0))
        self._is_whole = threading.Event()
        self._is_whole.set()
        self.url = url.replace(f":{cluster.port}/", f":{self._door.getsockname()[1]}/")
        self.cut, self.mend = self._is_whole.clear, self._is_whole.set

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.mend()
        self._door.shutdown(socket.SHUT_RDWR)
        self._door.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(
                    target=self._relay, args=self._door.accept()[:1], daemon=True
                ).start()

    def _relay(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._port)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select([near, far], [], [])[0]:
                    self._is_whole.wait()
                    if not (data := end.recv(65_536)):
                        return
                    (far if end is near else near).sendall(data)
