import contextlib
from functools import cached_property

import pytest

from tests.brokers import Mosquitto
from tests.node.rig import Listener, NodeProcess, WatchedGate, Wire, sensor_table, write_config


class Bench:
    """Makes the parts of a robot on demand, and clears them all away."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack

    @cached_property
    def broker(self):
        return self.mosquitto()

    @cached_property
    def sonar(self):
        """An Arduino that sees a wall at 2 m."""
        return self.wire("sonar", b"200\r\n")

    @cached_property
    def listener(self):
        return self.keep(Listener(self.broker.port))

    def keep(self, part):
        return self._stack.enter_context(contextlib.closing(part))

    def mosquitto(self, *settings):
        return self._stack.enter_context(Mosquitto(self.folder, *settings))

    def wire(self, name, saying=None, **options):
        return self.keep(Wire(self.folder / name, saying, **options))

    def config(self, tables=None, mqtt="", url="", name="robot.toml"):
        tables = tables or sensor_table("sonar", self.sonar.path)
        return write_config(self.folder / name, self.broker.url if url == "" else url, tables, mqtt)

    def node(self, config=None, *args, **options):
        return self.keep(NodeProcess(config or self.config(), *args, **options))

    def gate(self, zones=("front",), url=None, **options):
        return self._stack.enter_context(WatchedGate(url or self.broker.url, "robot", zones, **options))


@pytest.fixture
def bench(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Bench(tmp_path, stack)
