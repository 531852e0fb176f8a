"""Running qm-serve, or its application, on a free port of this machine."""

import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn


class Served(httpx.Client):
    """A qm-serve process, and a client of it."""

    def __init__(self, model, *options, env=None):
        line = [Path(sys.executable).with_name("qm-serve"), "-m", model, "--port", 0, *options]
        self.process = subprocess.Popen(
            list(map(str, line)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env={**os.environ, **(env or {})},
        )
        self.log = ""
        self.port = int(self.wait_for(r"listening on .*:(\d+)")[1])
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(base_url=self.url, timeout=60, trust_env=False)

    def wait_for(self, pattern):
        for line in self.process.stdout:
            self.log += line
            if found := re.search(pattern, line):
                return found
        raise AssertionError(self.log)

    def __exit__(self, *error):
        super().__exit__(*error)
        self.process.terminate()
        self.log += self.process.communicate(timeout=60)[0]
        assert self.process.returncode == 0 and "Traceback" not in self.log, self.log


@contextmanager
def running(app):
    """Yield a client of an application that runs on another thread."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(60)


def figure(client, name):
    """Return one of a server's metrics."""
    found = re.search(rf"^{re.escape(name)} (\S+)", client.get("/metrics").text, re.M)
    return float(found[1]) if found else 0


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
