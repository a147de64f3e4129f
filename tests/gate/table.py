"""One table of message sequences for both gates. Python answers at once; the C gate gets a script to play."""

import math
import random
import re
import struct

import msgspec
import pytest

from fusion_gate import compact
from fusion_gate.arcs import KNOTS, Arcs
from fusion_gate.messages import REASONS, Decision
from fusion_gate.permit import Permit
from fusion_gate.topics import Pong, Status
from fusion_gate.twins import Twins

HEADINGS = {"front": 0.0, "rear": 180.0, "left": 90.0}
TICK_MS = 7  # no span of the rules is a multiple, so rounding never settles a tie
LAG_MS = 2
MOST_BOOTS = 8  # that the C gate remembers
COMMANDS = [(0.8, 0), (-0.8, 0), (0, 1), (0, -1), (0.5, 1), (0.5, -1), (-0.5, 1), (-0.1, -3), (0.05, 0), (0, 0)]
WORDS = ["no decision", "two nodes", "offline", "ping", "retained", "malformed", "order", "too late", "expired"]
WORDS += ["not listed", *REASONS]


def word(reason):
    return next(each for each in WORDS if each in reason)


def arcs(rng, valid_s=0.3):
    paces = [tuple(rng.choice([0, 150, rng.randrange(2000)]) for _ in range(KNOTS)) for _ in range(2)]
    return Arcs(valid_s, rng.choice([0.125, 0.25, 1.5]), *paces)


class Talk:
    """A node, a line to it, and both gates. After each step, both are asked about a command."""

    def __init__(self, seed=0, zones=1, with_arcs=False):
        self.rng, self.with_arcs = random.Random(seed), with_arcs
        self.now_ms = 2**32 - 1500  # so the C gate's clock wraps
        self.boot, self.seq, self.ahead_s, self.zones = "a", 0, -4e6 + 0.000321, list(HEADINGS)[:zones]
        self.script, self.answers, self._twins = b"", [], Twins()
        self._step("i")
        self._connect()
        self.ask()

    @property
    def go(self):
        return self.permit.grant.until_s > self.now_ms / 1000

    @property
    def node_s(self):
        return self.now_ms / 1000 + self.ahead_s

    def wait(self, seconds):
        self.now_ms += TICK_MS * math.ceil(seconds * 1000 / TICK_MS)
        self.ask()

    def reconnect(self):
        self._step("l")
        self._connect()
        self.ask()

    def ping(self):
        """Returns when it left, or None if it was not due."""
        due = self.permit.wants_ping or self.now_ms - self._pinged_ms >= 500
        self._step("p")
        self.answers.append(struct.pack("<cBIq", b"p", 1, 7, (self.now_ms - LAG_MS) * 1000).hex() if due else "")
        if due:
            self._pinged_ms = self.now_ms
            self.permit.ping(self.now_ms / 1000)
        return self.now_ms if due else None

    def pong(self, sent_ms, mine=True, retained=False, node_s=None):
        """Returns its arrival, to be called now or later."""
        ping_id = self.permit.subscriptions[1].rpartition("/")[2] if mine else "0"
        node_s, sent_ms = node_s or self.node_s, sent_ms - LAG_MS
        small = compact.pong(struct.pack("<cBIq", b"p", 1, 7 if mine else 8, sent_ms * 1000), self.boot, node_s)
        pong = Pong(ping_id, sent_ms / 1000, self.boot, math.ceil(node_s * 1e6) / 1e6)
        return lambda: self.hear(f"pong/{ping_id}", pong, small, retained)

    def status(self, headings=HEADINGS, creep_m_s=0.125):
        headings = {zone: headings.get(zone) for zone in self.zones}
        status = Status(state="online", boot=self.boot, zones=self.zones, headings_deg=headings, creep_m_s=creep_m_s)
        self.hear("status", status, compact.status(status))

    def offline(self):
        status = Status(state="offline", boot=self.boot)
        self.hear("status", status, msgspec.json.encode(status), retained=self.rng.random() < 0.5)

    def make(self, zone="front", reason="clear", retained=False, cut=None, **changes):
        """Returns its arrival, to be called now or later."""
        self.seq += 1
        go, time_s = reason == "clear", math.floor(self.node_s * 1e6) / 1e6 + 1e-8
        made = Decision(go, reason, 0, 0, 2, 0.5, zone, None, time_s, 0.3 * go, self.boot, self.seq)
        made = msgspec.structs.replace(made, **{"arcs": arcs(self.rng) if self.with_arcs else None} | changes)
        whole, small = msgspec.json.encode(made), compact.decision(made)
        return lambda: self.hear(f"{zone}/decision", whole[:cut], small[:cut], retained)

    def run(self, seconds, boot=None, **changes):
        """A healthy node. Returns whether the gate was ever open."""
        self.boot, opened = boot or self.boot, False
        for _ in range(math.ceil(seconds / 0.2)):
            if sent_ms := self.ping():
                self.status()
                self.pong(sent_ms)()
            for zone in self.zones:
                self.make(zone, **changes)()
            opened |= self.go
            self.wait(0.2)
        return opened

    def hear(self, topic, message, small, retained=False):
        whole = message if isinstance(message, bytes) else msgspec.json.encode(message)
        self.permit.hear(f"fusion/robot/{topic}", whole, retained, self.now_ms / 1000)
        self.feed(small, retained)
        self.ask()

    def feed(self, small, retained=False):
        self._step("h", struct.pack("<?H", retained, len(small)) + small)

    def ask(self, command=None):
        rng, now_s, grant = self.rng, self.now_ms / 1000, self.permit.grant
        command = command or rng.choice([rng.choice(COMMANDS), (rng.uniform(-2, 2), rng.uniform(-3, 3))])
        question = struct.pack("<ff?", *command, rng.random() < 0.3)
        self._step("q", question)
        speed, turn, dock = struct.unpack("<ff?", question)
        share = grant.motion.share(now_s, speed, turn, dock) if math.isfinite(speed + turn) else 0
        numbers = [speed * share if share else 0, turn * share if share else 0, grant.safe_m_s if self.go else 0]
        # The Python gate answers for all its zones at once, and the C gate for each as well.
        zones = self.permit._grants if grant is not self.permit._closed else {}
        gos = [self.go, *(zone in zones and zones[zone].until_s > now_s for zone in HEADINGS)]
        reason = "clear" if gos[1] else zones.get("front", grant).reason
        self.answers.append((pytest.approx(numbers, rel=1e-5), gos, word(reason)))

    def _connect(self):
        self.permit, self._pinged_ms = Permit("robot", None, self._twins), -math.inf

    def _step(self, kind, more=b""):
        self.script += kind.encode() + struct.pack("<I", self.now_ms % 2**32) + more


def answers_in(printed):
    """What the C gate printed, in the form of `Talk.answers`."""

    def answer(numbers, *gos_and_reason):
        *gos, reason = gos_and_reason
        return list(struct.unpack("<3f", bytes.fromhex(numbers))), [go == "1" for go in gos], word(reason)

    return [answer(*line.split(",")) if "," in line else line for line in re.findall(r"=(.*)\|", printed)]


def delayed(talk, arrival, seconds):
    talk.wait(seconds)
    arrival()


def overtaken(talk):
    go = talk.make()
    talk.make(reason="blocked")()
    go()


def twin(talk):
    for _ in range(2):
        talk.run(0.2, "b")
        talk.run(0.2, "a")
    talk.offline()
    assert not talk.run(2, "b")
    talk.boot = "a, restarted"


def restart(talk):
    talk.offline()
    talk.boot, talk.seq, talk.ahead_s = "b", 0, talk.ahead_s - 1000


def many_restarts(talk):
    for boot in range(MOST_BOOTS + 2):
        talk.offline()
        assert talk.run(0.6, str(boot))
    talk.run(0.2, str(MOST_BOOTS))
    assert not talk.run(2, str(MOST_BOOTS + 1))
    talk.boot = "last"


def outlives_two_twins(talk):
    for boot in "bcdc":
        talk.run(0.2, boot)
    talk.boot = "b"


def unanswered(talk):
    for _ in range(16):
        delayed(talk, talk.make(), 0.2)


def slept(talk):
    talk.ahead_s += 600
    talk.make()()


def slept_before_a_ping(talk):
    talk.ahead_s += 600
    talk.pong(talk.now_ms)()
    talk.make()()
    assert talk.go
    talk.wait(0.3)


def answers_after_its_will(talk):
    talk.offline()
    talk.wait(0.01)
    talk.pong(talk.now_ms)()
    talk.make()()
    assert talk.go or len(talk.zones) > 1
    talk.wait(0.3)


def very_slow_answer(talk):
    talk.reconnect()
    talk.status()
    delayed(talk, talk.pong(talk.now_ms), 100)
    talk.make()()
    talk.wait(0.25)


# Each closes an open gate, which then reopens unaided.
FAULTS = {
    "stop": lambda talk: talk.make(reason="blocked")(),
    "shutdown": lambda talk: talk.make(reason="shutdown")(),
    "name clash": lambda talk: talk.make(reason="disagreement")(),
    "expiry": lambda talk: talk.wait(0.3),
    "offline": lambda talk: (talk.offline(), talk.make()()),
    "retained": lambda talk: talk.make(retained=True)(),
    "truncated": lambda talk: talk.make(cut=30)(),
    "go with a reason to stop": lambda talk: talk.make(reason="blocked", go=True, valid_s=0.3)(),
    "wild seq": lambda talk: talk.make(reason="blocked", seq=10**12)(),
    "late": lambda talk: delayed(talk, talk.make(), 0.31),
    "long go": lambda talk: (talk.make(valid_s=100.0)(), talk.wait(3)),
    "lost connection": Talk.reconnect,
}
FAULTS |= {each.__name__: each for each in (overtaken, twin, outlives_two_twins, restart, many_restarts, unanswered)}
FAULTS |= {each.__name__: each for each in (slept, slept_before_a_ping, answers_after_its_will, very_slow_answer)}


def with_fault(name, **options):
    talk = Talk(**options)
    assert not talk.go and talk.run(0.6) and talk.go
    for command in [*COMMANDS, (math.nan, 0), (0, math.inf), (1, 1e-12), (1, -1e-12), (-1, 1e-12), (1e-30, 0)]:
        talk.ask(command)
    FAULTS[name](talk)
    assert not talk.go
    for command in COMMANDS:
        talk.ask(command)
    assert talk.run(2.2)
    return talk


def at_random(seed, steps):
    """Mostly a healthy node, on a line that delays, repeats and reorders."""
    rng = random.Random(seed)
    talk, on_the_way = Talk(seed, rng.randint(1, 3), rng.random() < 0.5), []
    headings = rng.choice([HEADINGS, {}, {"front": 30.0, "rear": -90.0, "left": None}])
    calm = rng.choice([0.1, 0.3, 1])

    def rarely(chance):
        return rng.random() < chance * calm

    def send(arrival):
        on_the_way.append(arrival) if rarely(0.1) else arrival()
        if rarely(0.02):
            on_the_way.append(arrival)

    for _ in range(steps):
        talk.wait(rng.choice([0.4, 1.6, 3.1]) if rarely(0.03) else rng.expovariate(30))
        if (sent_ms := talk.ping()) and not rarely(0.3):
            talk.wait(rng.expovariate(50))
            talk.status(headings, rng.choice([0, 0.125]))
            send(talk.pong(sent_ms + 700 * rarely(0.05), mine=not rarely(0.05), retained=rarely(0.05)))
        changes = {"safe_m_s": rng.choice([None, 0.0, 0.0625 * rng.randrange(0, 32, 2)]), "retained": rarely(0.02)}
        changes |= {"seq": rng.choice([0, 10**12])} if rarely(0.03) else {}
        changes |= {"valid_s": rng.choice([0.0625, 5.0])} if rarely(0.1) else {}
        changes |= {"cut": rng.randrange(10, 48)} if rarely(0.02) else {}
        send(talk.make(rng.choice(talk.zones), rng.choice(REASONS) if rarely(0.2) else "clear", **changes))
        if on_the_way and rng.random() < 0.3:
            on_the_way.pop(rng.randrange(len(on_the_way)))()
        if rarely(0.01):
            talk.offline()
        if rarely(0.01):
            on_the_way.clear()
            talk.reconnect()
        if rarely(0.01):
            talk.ahead_s += rng.choice([-100, -0.05, 0.05, 100])
        if rarely(0.03):
            talk.boot = rng.choice(["a", "b", "c", f"{rng.random()}"])
            talk.zones = list(HEADINGS)[: rng.randint(1, 3)] if rarely(0.3) else talk.zones
    return talk
