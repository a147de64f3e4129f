"""The node's messages in a few fixed bytes, for gate/c/fusion_gate.h. docs/motors.md has the layout.

Times are whole microseconds and speeds whole mm/s, rounded down. A name travels as its CRC-32.
"""

import math
import struct
from zlib import crc32

from fusion_gate.arcs import KNOTS
from fusion_gate.line import Guard
from fusion_gate.messages import Decision
from fusion_gate.topics import Status

VERSION = 1
ANY_SPEED = 0xFFFF
GO, FINAL = 1, 2
MOTIONS = (1, 0), (-1, 0), (0, 1), (0, -1)  # a bit each: ahead, astern, left, right

_PING = struct.Struct("<cBIq")
_PONG = struct.Struct("<cBIIqq")
_STATUS, _ZONE = struct.Struct("<cBIH"), struct.Struct("<IB")
_DECISION = struct.Struct("<cBIIqqIHB14sx")
_ARCS = struct.Struct(f"<II{2 * KNOTS}H")


def pong(ping: bytes, boot: str, time_s: float) -> bytes | None:
    """The answer to a ping, or None if that is malformed. Rounding the time up keeps the gate's bound true."""
    if len(ping) != _PING.size or ping[:2] != bytes([*b"p", VERSION]):
        return None
    _, _, gate, sent_us = _PING.unpack(ping)
    return _PONG.pack(b"P", VERSION, _code(boot), gate, sent_us, math.ceil(time_s * 1e6))


def status(online: Status) -> bytes:
    message = _STATUS.pack(b"S", VERSION, _code(online.boot), _mm_s(online.creep_m_s))
    for zone in online.zones:
        guard = Guard(online.headings_deg.get(zone), 0.0, 0.0)
        message += _ZONE.pack(_code(zone), sum(guard.faces(*motion) << bit for bit, motion in enumerate(MOTIONS)))
    return message


def decision(made: Decision) -> bytes:
    names = _code(made.boot), _code(made.zone)
    times = math.floor(made.time_s * 1e6), _span_us(made.valid_s)
    safe_mm_s = ANY_SPEED if made.safe_m_s is None else _mm_s(made.safe_m_s)
    flags = GO * made.go + FINAL * made.final
    message = _DECISION.pack(b"D", VERSION, *names, made.seq, *times, safe_mm_s, flags, made.reason.encode())
    if arcs := made.arcs:
        paces = [min(each, ANY_SPEED) for each in arcs.mm_s + arcs.dock_mm_s]
        message += _ARCS.pack(_span_us(arcs.valid_s), math.ceil(arcs.radius_m * 1e6), *paces)
    return message


def _code(name: str) -> int:
    return crc32(name.encode())


def _span_us(span_s: float) -> int:
    return int(min(max(span_s, 0.0), 3600.0) * 1e6)


def _mm_s(speed_m_s: float) -> int:
    return int(min(max(speed_m_s, 0.0) * 1000, ANY_SPEED - 1))
