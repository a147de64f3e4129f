"""How a trip in the plane went."""

import msgspec

STILL_S, STILL_M = 10.0, 0.1  # a robot that gets no farther than this in that time needs a human


class Contact(msgspec.Struct, frozen=True):
    time_s: float
    thing: str
    speed_m_s: float  # the robot's
    own_motion: bool  # false if someone walked into it

    def __str__(self) -> str:
        if self.own_motion:
            return f"hit {self.thing!r} at {self.speed_m_s:.2f} m/s, at {self.time_s:.2f} s"
        return f"{self.thing!r} walked into it at {self.time_s:.2f} s"


class Trip(msgspec.Struct, frozen=True):
    seconds: float | None  # None if it needed a human
    contacts: tuple[Contact, ...]
    detours: int
