"""Real parts for tests and benchmarks: a sensor on a pseudo-terminal, the node as a process, a plain subscriber."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
import tty

import paho.mqtt.client as paho

from fusion_node import Gate
from tests.brokers import wait_for

TIMEOUT_S = 0.3  # of the generic model, and so the longest valid_s


async def until(condition, timeout_s=120):
    async with asyncio.timeout(timeout_s):
        while not condition():
            await asyncio.sleep(0.005)


class Wire:
    """A serial device behind a stable name. While `saying` is set, it repeats those bytes."""

    def __init__(self, path, saying=None, period_s=0.04):
        self.path, self.saying, self._period_s = path, saying, period_s
        self._lock, self._closed, self._ends = threading.Lock(), threading.Event(), None
        self.plug()
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._thread.start()

    def plug(self):
        master, slave = os.openpty()
        tty.setraw(slave)
        os.set_blocking(master, False)
        self.path.symlink_to(os.ttyname(slave))
        self._ends = master, slave

    def unplug(self):
        with self._lock:
            self.path.unlink(missing_ok=True)
            for end in self._ends or ():
                os.close(end)
            self._ends = None

    def write(self, data):
        with self._lock, contextlib.suppress(BlockingIOError):
            if self._ends:
                os.write(self._ends[0], data)

    def say(self, data):
        """Repeat `data` from now on; nothing earlier follows once this returns."""
        with self._lock:
            self.saying = data

    def close(self):
        self._closed.set()
        self._thread.join()
        self.unplug()

    def _repeat(self):
        while not self._closed.wait(self._period_s):
            with self._lock, contextlib.suppress(BlockingIOError):
                if self._ends and self.saying:
                    os.write(self._ends[0], self.saying)


class NodeProcess:
    """`fusion-node run`. `prelude` is Python that runs in the process first."""

    def __init__(self, config, *args, env=None, prelude="", **options):
        self._log = config.with_name(f"node-{time.monotonic_ns()}.log")
        code = f"{prelude}\nfrom fusion_node.cli import main\nmain()"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", code, "run", config, *args],
                stdout=log,
                stderr=log,
                env=os.environ | (env or {}),
                cwd=config.parent,
                **options,
            )

    @property
    def log(self):
        return self._log.read_text()

    def logs(self, text):
        wait_for(lambda: text in self.log, lambda: f"{text!r} in the log:\n{self.log}", timeout_s=90)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def end(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(30)

    def close(self):
        self.process.kill()
        self.process.wait()


class Listener:
    """Somebody else's MQTT client, which keeps all that it hears."""

    def __init__(self, port, topic="#"):
        self.heard = []
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        subscribed = threading.Event()
        client.on_connect = lambda *_: client.subscribe(topic)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _data, message: self.heard.append(message)
        client.reconnect_delay_set(0.1, 0.1)
        client.connect_async("127.0.0.1", port)
        client.loop_start()
        assert subscribed.wait(30)

    def payloads(self, topic):
        return [json.loads(message.payload) for message in list(self.heard) if message.topic == topic]

    def decisions(self, zone="front"):
        return self.payloads(f"fusion/robot/{zone}/decision")

    def status(self):
        return (self.payloads("fusion/robot/status") or [{}])[-1]

    def sensor(self, name="sonar"):
        return self.status().get("sensors", {}).get(name, {})

    def online(self):
        return wait_for(lambda: self.status().get("state") == "online", "the node to be online", timeout_s=120)

    def reason(self, reason, zone="front"):
        """Wait until that is the zone's latest reason, and return the decision."""
        return wait_for(
            lambda: next((last for last in self.decisions(zone)[-1:] if last["reason"] == reason), None),
            lambda: f"{reason!r}, after {self.decisions(zone)[-3:]}",
        )

    def publish(self, topic, payload, retain=False):
        self._client.publish(topic, payload, retain=retain)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


class WatchedGate(Gate):
    """Counts every moment at which it is opened, however briefly."""

    openings = 0

    def __setattr__(self, key, value):
        super().__setattr__(key, value)
        if key == "_grant" and self.go:
            self.openings += 1

    def opens(self):
        wait_for(lambda: self.go, lambda: f"the gate to open, but: {self.reason}", timeout_s=120)

    def says(self, text):
        wait_for(lambda: text in self.reason, lambda: f"{text!r}, but: {self.reason}")

    def closes_in_time(self):
        """Call straight after a fault. The gate judges when read, so a busy machine cannot make this fail."""
        time.sleep(TIMEOUT_S + 0.02)
        assert not self.go
        self.openings = 0


def sensor_table(name, port, zone="front", more=""):
    return f'[sensors.{name}]\nzone = "{zone}"\nport = "{port}"\nunit = "cm"\n{more}\n'


def write_config(path, url, tables, mqtt=""):
    address = f'url = "{url}"' if url else ""
    path.write_text(f"[mqtt]\n{address}\n{mqtt}\n[zones.front]\nstop_m = 0.5\n{tables}")
    return path
