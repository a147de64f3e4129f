"""Find a port's baud and family of protocols: first by listening, and only on a silent port by polling.

A family is as much as the bytes can tell. Which of its members this is must be asked.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fusion_drivers import FrameCodec, make_codec
from fusion_drivers.benewake import LIDARS
from fusion_drivers.framing import MAX_LINE_BYTES
from fusion_drivers.text import SWITCH_WORDS
from fusion_drivers.textline import Field, parse_line
from fusion_node.probing.wire import Wire
from fusion_node.support.errors import InputError, option

BAUDS = (9600, 115200, 921600, 230400, 57600, 38400, 19200, 460800, 128000, 250000, 4800)
BOOT_S = 3.0  # an Arduino is silent for about 2 s after its port is opened
LISTEN_S = 0.8
SLOW_LISTEN_S = 8.0  # when what arrives is text or a trickle: many sketches print once a second
POLL_S = 0.15
SPIN_UP_S = 5.0
ENOUGH = 4  # frames
SAMPLE_BYTES = 16_384

Options = dict[str, int | float | bool | str]


class Family(NamedTuple):
    title: str
    protocols: tuple[str, ...]
    polls: tuple[tuple[int, Options], ...] = ()  # bauds at which a member may wait to be asked, and how to ask it


BENEWAKE = Family("a Benewake lidar", tuple(lidar.model for lidar in LIDARS))
US100 = Family("a US-100", ("us100",), ((9600, {}),))
LIGHTWARE = Family(
    "a LightWare lidar", ("lightware_ascii",), ((115200, {}), (9600, {}), (19200, {}), (115200, {"www": True}))
)
TEXT = Family("text lines", ("text",))
GRID = Family("lines of 64 values, an 8 by 8 grid", ("text_grid",))
SMALL_GRID = Family("lines of 16 values", ("text_grid", "text"))
TEXTS = (GRID, SMALL_GRID, TEXT)
NOOPLOOP_POLLS: tuple[tuple[int, Options], ...] = ((921600, {"poll": True}), (115200, {"poll": True}))
SONAR_POLLS: tuple[tuple[int, Options], ...] = ((9600, {"poll": 0x55}), (9600, {"poll": 0x01}))
FAMILIES = (  # the stricter formats come first
    Family("MAVLink DISTANCE_SENSOR messages", ("mavlink",)),
    Family("an LDROBOT LD06 or LD19 lidar", ("ld06",)),
    Family("a YDLIDAR", ("ydlidar_x2", "ydlidar_x4")),
    Family("a Nooploop TOFSense-M", ("tofsense_m",), NOOPLOOP_POLLS),
    Family("a Nooploop TOFSense", ("tofsense", "tofsense_f"), NOOPLOOP_POLLS),
    BENEWAKE,
    Family("an RPLIDAR", ("rplidar_a1", "rplidar_c1")),
    Family("an ultrasonic module", ("a02yyuw", "a01nyub", "jsn_sr04t", "aj_sr04m"), SONAR_POLLS),
    Family("an AJ-SR04M whose checksum leaves out the header", ("aj_sr04m_sum_hl",), SONAR_POLLS),
    Family("an AJ-SR04M in text mode", ("aj_sr04m_text",), SONAR_POLLS),
    Family("a MaxBotix sonar", ("maxbotix_inch", "maxbotix_cm")),
    Family("a MaxBotix sonar", ("maxbotix_mm", "maxbotix_mm_10m")),
    US100,
    LIGHTWARE,
    *TEXTS,
)


class Finding(NamedTuple):
    family: Family
    baud: int
    options: Options  # those that make it answer
    sample: bytes


def detect(wire: Wire, baud: int | None, may_poll: bool, note: Callable[[str], None]) -> Finding:
    """Try `baud`, or all the usual ones."""
    bauds = [baud] if baud else BAUDS if wire.has_baud else BAUDS[:1]
    heard = next(wire.listen(BOOT_S), b"")
    # A fast sender can look like silence at a slow baud, so a silent port is listened to once more.
    for rate in bauds if heard else bauds[1:2]:
        note(f"Listening at {rate} baud" if wire.has_baud else "Listening")
        family, sample = _listen(wire, rate)
        if family:
            usual = _usual_baud(family)
            if not baud and rate != usual and _listen(wire, usual)[0] is family:  # USB devices ignore the baud
                rate = usual
            return Finding(family, rate, {}, sample)
        heard = sample if _is_text(sample) or not heard else heard
        if _is_text(sample):
            break
    if heard:
        shown = ascii(heard[:80].decode()) if _is_text(heard) else heard[:24].hex(" ")
        raise InputError(
            f"{wire.port}: bytes arrive, but fit no known protocol: {shown}. "
            f"Try {option('baud')}; a MaxBotix with RS232 output needs an inverter"
        )
    if may_poll:
        note("Nothing streams; sending the requests that polled sensors answer")
        if finding := _poll(wire, baud) or _wake(wire, baud):
            return finding
    raise InputError(f"{wire.port}: silent. Check power and ground, and that the sensor's TX goes to the port's RX")


def text_lines(sample: bytes) -> list[tuple[bytes, tuple[Field, ...]]]:
    """The whole lines of `sample` that hold values."""
    lines = sample.replace(b"\r", b"\n").split(b"\n")[1:-1]
    return [(line, fields) for line in lines if len(line) <= MAX_LINE_BYTES and _has_value(fields := parse_line(line))]


def _has_value(fields: tuple[Field, ...]) -> bool:
    return any(not field.words or field.words in SWITCH_WORDS for field in fields)


def _listen(wire: Wire, baud: int) -> tuple[Family | None, bytes]:
    """Listen for a moment, and for longer while that looks promising."""
    sample = b""
    streaming = [family for family in FAMILIES if family not in (US100, LIGHTWARE)]
    for _ in range(round(SLOW_LISTEN_S / LISTEN_S) if wire.tune(baud) else 0):
        for data in wire.listen(LISTEN_S):
            sample = (sample + data)[-SAMPLE_BYTES:]
        if family := _recognise(sample, streaming):
            return family, sample
        if not _is_text(sample) and not any(_count(family, sample) for family in streaming):
            break
    return None, sample


def _poll(wire: Wire, baud: int | None) -> Finding | None:
    trials: dict[tuple[int, bytes], dict[int, Options]] = {}  # each request is sent once, for all families
    for index, family in enumerate(FAMILIES):
        for rate, options in family.polls:
            codec = make_codec(family.protocols[0], **options)  # type: ignore[arg-type]
            trials.setdefault((baud or rate, codec.greeting + codec.request()), {})[index] = options
    for (rate, request), members in sorted(trials.items(), key=lambda trial: trial[0][0]):
        if not wire.tune(rate):
            continue
        replies: list[bytes] = []
        while len(replies) < 2 or (any(replies) and len(replies) < 2 * ENOUGH):
            replies.append(b"".join(wire.listen(POLL_S, lambda: request, POLL_S)))  # noqa: B023
        # Any two bytes could be a US-100's reply, so it is recognised only by never sending more.
        paired = all(len(reply) in (0, 2) for reply in replies)
        asked = [FAMILIES[index] for index in members if paired or FAMILIES[index] is not US100]
        if found := _recognise(b"".join(replies), asked):
            return Finding(found, rate, members[FAMILIES.index(found)], b"".join(replies))
    return None


def _wake(wire: Wire, baud: int | None) -> Finding | None:
    """A lidar that waits to be started answers at once, and sends points when it has spun up."""
    for family in FAMILIES:
        for codec in (make_codec(protocol, unit="cm") for protocol in family.protocols):
            if codec.wake and wire.tune(rate := baud or codec.baud):
                wire.wake(codec.wake, codec.dtr)
                sample = b"".join(wire.listen(2 * POLL_S))
                for _ in range(round(SPIN_UP_S / LISTEN_S) if sample else 0):
                    sample += b"".join(wire.listen(LISTEN_S))
                    if _recognise(sample, [family]):
                        return Finding(family, rate, {}, sample)
    return None


def _recognise(sample: bytes, families: Sequence[Family]) -> Family | None:
    return next((family for family in families if _count(family, sample) >= ENOUGH), None)


def _count(family: Family, sample: bytes) -> int:
    """The family's frames in `sample`, or 0 if they are so few among the damage that chance could have made them."""
    if family is TEXT:
        return len(text_lines(sample)) if _is_text(sample) else 0
    codec = make_codec("text_grid", columns=4) if family is SMALL_GRID else make_codec(family.protocols[0])
    readings = codec.feed(sample)
    count = codec.frames if isinstance(codec, FrameCodec) else len(readings)
    return count if count >= codec.errors else 0


def _is_text(sample: bytes) -> bool:
    """Judged by its end, since a board's first bytes may be garbage."""
    tail = sample[-max(len(sample) // 2, 1) :]
    return bool(sample) and all(32 <= byte < 127 or byte in b"\r\n\t\x1b\xc2\xb0" for byte in tail)


def _usual_baud(family: Family) -> int:
    return make_codec(family.protocols[0], unit="cm").baud
