"""A real PostgreSQL and a real Temporal, on loopback, each with a folder of its own."""

import asyncio
import itertools
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.ops import free_port
from tests.programs import program

SQLITE_FUNCTIONS = """
    CREATE FUNCTION json_extract(body text, path text) RETURNS bigint
        RETURN (body::jsonb ->> substr(path, 3))::bigint;
    CREATE FUNCTION json_set(body text, path text, value bigint) RETURNS text
        RETURN jsonb_set(body::jsonb, ARRAY[substr(path, 3)], to_jsonb(value))::text;
    CREATE FUNCTION strftime(format text, moment text) RETURNS bigint
        RETURN floor(extract(epoch FROM now()));
"""
"""Just enough of them for the tests that turn the clock back."""


class Server:
    process, options = None, {}

    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="threadwork-")), free_port()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd="/", **self.options)
        deadline = time.monotonic() + 90
        while subprocess.run(self.probe, capture_output=True).returncode:
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.1)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def kill(self):
        """With all of its children at once, as if the machine had lost power."""
        if self.process and self.process.poll() is None:
            (parent := psutil.Process(self.process.pid)).suspend()
            for each in (*parent.children(recursive=True), parent):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)


class Postgres(Server):
    def __init__(self, *, fsync=False):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        programs = Path(program(str(debian[-1]) if debian else "initdb")).resolve().parent
        super().__init__()
        if os.getuid() == 0:  # It refuses to run as root.
            self.options = {"user": "nobody"}
            shutil.chown(self.folder, "nobody")
        data, self._names = self.folder / "data", itertools.count()
        creating = [programs / "initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N", data]
        subprocess.run(creating, check=True, capture_output=True, cwd="/", **self.options)
        address = ["-h", "127.0.0.1", "-p", str(self.port)]
        self.command = [programs / "postgres", "-D", data, *address, "-k", "", *["-F"] * (not fsync)]
        self.probe = [programs / "pg_isready", *address, "-U", "test", "-d", "postgres"]

    def start(self):
        # The killed server's children may not have been reaped, and would be taken for a live server's.
        (self.folder / "data" / "postmaster.pid").unlink(missing_ok=True)
        super().start()

    def __exit__(self, *error):
        if self.process and self.process.poll() is None:
            self.process.send_signal(3)  # At once, but giving its shared memory back.
            self.process.wait()
        super().__exit__()

    def url(self, database):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}?sslmode=disable"

    @contextmanager
    def database(self):
        name = f"test{next(self._names)}"
        with Database(self.url("postgres")) as admin, Database(self.url(name)) as database:
            admin.query(f"CREATE DATABASE {name}")
            for function in SQLITE_FUNCTIONS.split(";")[:-1]:
                database.query(function)
            yield database
            admin.query(f"DROP DATABASE {name} WITH (FORCE)")


class Database:
    """Plain queries with `?` for values, as `sqlite3` takes them, on a thread of their own."""

    def __init__(self, url):
        self.url, self._connection, self._loop = url, None, asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        if self._connection:
            self._loop.call_soon_threadsafe(self._connection.terminate)
        self._loop.call_soon_threadsafe(self._loop.call_soon, self._loop.stop)
        self._thread.join()
        self._loop.close()

    def query(self, sql, *values):
        numbers = itertools.count(1)
        sql = re.sub(r"'[^']*'|\?", lambda match: f"${next(numbers)}" if match[0] == "?" else match[0], sql)
        return asyncio.run_coroutine_threadsafe(self._fetch(sql, values), self._loop).result(60)

    async def _fetch(self, sql, values):
        import asyncpg

        if not self._connection or self._connection.is_closed():
            self._connection = await asyncpg.connect(self.url)
        return [tuple(row) for row in await self._connection.fetch(sql, *values)]


class Temporal(Server):
    def __init__(self, *, on_disk=False):
        temporal = program("temporal")
        super().__init__()
        self.address = f"127.0.0.1:{self.port}"
        self.command = [temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        self.command += ["--port", str(self.port), "--log-level", "error"]
        if on_disk:
            self.command += ["--db-filename", self.folder / "db", "--sqlite-pragma", "journal_mode=WAL"]
        self.probe = [temporal, "workflow", "count", "--address", self.address, "--command-timeout", "3s"]
        self.options = {"env": {"HOME": str(self.folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}}
