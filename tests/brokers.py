"""A real Mosquitto on a free loopback port, which a test can freeze, kill and restart.

with Mosquitto(tmp_path) as broker:
    ... broker.url ...
"""

import signal
import socket
import subprocess
import time

from tests.programs import program


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what="the condition", timeout_s=30):
    """Return the first true value of `condition()`. `what` may be a function, to describe the state at failure."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"waited {timeout_s} s for {what() if callable(what) else what}"
        time.sleep(0.005)
    return value


class Mosquitto:
    """Skips the test if Mosquitto is not installed. `before` and `settings` are lines of mosquitto.conf."""

    def __init__(self, folder, settings="allow_anonymous true", before=""):
        self._program = program("mosquitto")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._process = None
        self._config = folder / f"mosquitto-{self.port}.conf"
        # Started by root, it would otherwise become a user who cannot read the test's files.
        self._config.write_text(
            f"user root\n{before or 'set_tcp_nodelay true'}\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self._config.with_suffix(".log").open("a") as log:
            self._process = subprocess.Popen([self._program, "-c", self._config], stdout=log, stderr=log)
        wait_for(self._listening, "Mosquitto to listen")

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def _listening(self):
        assert self._process.poll() is None, self._config.with_suffix(".log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
