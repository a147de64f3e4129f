"""Multizone time-of-flight sensors: the TOFSense-M, and a line of values such as a VL53L5CX's.

A grid is read row by row from the top, and from left to right as the sensor looks. Each zone gives a depth along the
sensor's axis, so a flat wall reads the same all over.
"""

import math
import re
from collections.abc import Sequence

from fusion_drivers.codec import Direction, Scanner
from fusion_drivers.framing import with_sum
from fusion_drivers.lasers import Nooploop
from fusion_drivers.reading import Reading, in_span, scanned
from fusion_drivers.scan import Scan
from fusion_drivers.text import Printed, Sketch, quote
from fusion_drivers.textline import plain_text

FLOOR_M = 0.01  # what is no higher than this is floor
MAX_ZONES = 128


class Grid:
    """Where a sensor's zones look, and the scan that they make: each column's nearest point that is not floor.

    Without `z_m`, the sensor's height, nothing is taken for floor.
    """

    def __init__(
        self, rows: int, columns: int, fov_deg: float, z_m: float | None, pitch_deg: float, turned: bool, mirrored: bool
    ) -> None:
        if not (rows >= 1 and columns >= 2 and rows * columns <= MAX_ZONES):
            raise ValueError(f"options: a grid has at least 1 row and 2 columns, and at most {MAX_ZONES} zones")
        if fov_deg > 120:
            raise ValueError("fov_deg: a grid's is at most 120")
        self.rows, self.columns = rows, columns
        self._z_m = math.inf if z_m is None or rows == 1 else z_m
        zone_rad, pitch_rad = math.radians(fov_deg) / columns, math.radians(pitch_deg)
        ups_rad = [((rows - 1) / 2 - row) * zone_rad * (-1 if turned else 1) for row in range(rows)]
        self._angles_rad = [
            ((columns - 1) / 2 - column) * zone_rad * (-1 if turned != mirrored else 1) for column in range(columns)
        ]

        def tilted(up_rad: float) -> tuple[float, float]:
            """How far ahead and how far up a point lies, for each metre of depth."""
            return math.cos(up_rad + pitch_rad) / math.cos(up_rad), math.sin(up_rad + pitch_rad) / math.cos(up_rad)

        self._reaches: list[float] = []  # metres in the plane for each metre of depth, by zone
        self._floors_m: list[float] = []  # the depth from which a zone may be seeing the floor
        self.directions: list[Direction] = []
        for up_rad in ups_rad:
            (ahead, up), (_, lowest) = tilted(up_rad), tilted(up_rad - zone_rad / 2)
            for angle_rad in self._angles_rad:
                self._reaches.append(reach := ahead / math.cos(angle_rad))
                self._floors_m.append(max(self._z_m - FLOOR_M, self._z_m / 2) / -lowest if lowest < -1e-9 else math.inf)
                self.directions.append(Direction(angle_rad, math.atan2(up, reach)))

    def reading(self, depths_m: Sequence[float]) -> Reading:
        zones = zip(depths_m, self._reaches, self._floors_m, strict=True)
        distances_m = [math.inf if depth_m >= floor_m else depth_m * reach for depth_m, reach, floor_m in zones]
        columns = [distances_m[column :: self.columns] for column in range(self.columns)]
        return scanned(Scan(self._angles_rad, map(_nearest_m, columns)))

    def depths_m(self, distances_m: Sequence[float]) -> list[float]:
        """What the zones read, given the distance along each of `directions`."""
        zones = zip(distances_m, self.directions, self._reaches, strict=True)
        return [distance_m * math.cos(direction.elevation_rad) / reach for distance_m, direction, reach in zones]


def _nearest_m(column: list[float]) -> float:
    """It takes most of a column's zones to say that there is nothing in it."""
    valid = [distance_m for distance_m in column if not math.isnan(distance_m)]
    nearest_m = min(valid, default=math.inf)
    return math.nan if nearest_m == math.inf and 2 * len(valid) <= len(column) else nearest_m


class TofSenseM(Scanner, Nooploop):
    """`57 01`, reserved, id, uptime (4), a count, zones, 6 spare bytes and a sum.

    A zone is signed micrometres (3), a status and a strength (2). The statuses are those of ST's VL53L5CX.
    """

    header = re.compile(b"\x57\x01.{6}[\x10\x40]", re.DOTALL)
    size = 16 + 6 * 16
    model = "tofsense_m"
    period_s = 1 / 15
    min_m, max_m = 0.015, 4.0
    ALSO_GOOD = (6, 9, 10)  # the first range, a merged target, and one that was not there before
    NOTHING = 255

    def __init__(
        self,
        *,
        z_m: float | None = None,
        pitch_deg: float = 0.0,
        upside_down: bool = False,
        mirrored: bool = False,
        good_status: int = 5,
        id: int | None = None,
        poll: bool = False,
    ) -> None:
        super().__init__(good_status, id, poll)
        self._grids = {side**2: Grid(side, side, 45, z_m, pitch_deg, upside_down, mirrored) for side in (4, 8)}

    def frame_size(self, buffer: bytes, start: int) -> int:
        return 16 + 6 * buffer[start + 8]

    def decode(self, frame: bytes) -> Reading | None:
        if not self._is_ours(frame):
            return None
        statuses = frame[12:-7:6]
        self._check_status(self._good_status in statuses, next((each for each in (0, 5) if each in statuses), None))
        return self._grids[frame[8]].reading(self.depths_m(frame))

    def depths_m(self, frame: bytes) -> list[float]:
        good, depths_m = (self._good_status, *self.ALSO_GOOD), []
        for at in range(9, len(frame) - 7, 6):
            if frame[at + 3] in good:
                depth_m = int.from_bytes(frame[at : at + 3], "little", signed=True) / 1e6
                depths_m.append(in_span(depth_m, self.min_m, self.max_m).distance_m)
            else:
                depths_m.append(math.inf if frame[at + 3] == self.NOTHING else math.nan)
        return depths_m

    def directions(self) -> list[Direction]:
        return self._grids[64].directions

    def encode_scan(self, distances_m: Sequence[float]) -> bytes:
        frame = bytes([0x57, 1, 0xFF, self._id or 0, 0, 0, 0, 0, 64])
        for depth_m in self._grids[64].depths_m(distances_m):
            status = self._good_status if depth_m < self.max_m else 4 if math.isnan(depth_m) else self.NOTHING
            count = self._count(depth_m) * 1000 if status == self._good_status else 0
            frame += count.to_bytes(3, "little") + bytes([status, 20, 0])
        return with_sum(frame + b"\xff" * 6)


class TextGrid(Scanner, Printed):
    """All the zones on one line, after a label if other lines share the port. Values mean what they do in `text`."""

    baud = 115200
    period_s = 1 / 15
    VALUE = r"[-+]?(?:\d+(?:\.\d+)?|inf)|nan|none|null|invalid"
    LINE = re.compile(rf'(?:[{{"]*(\w+)"?\s*[:=]\s*)?\[?\s*((?:(?:{VALUE})(?:[\s,;|]+|(?=[\]}}]*$)))+)[\]}}]*')

    def __init__(
        self,
        *,
        unit: str = "mm",
        label: str | None = None,
        no_target: Sequence[float] = (),
        fov_deg: float = 45.0,
        z_m: float | None = None,
        pitch_deg: float = 0.0,
        upside_down: bool = False,
        mirrored: bool = False,
        columns: int = 8,
        rows: int | None = None,
    ) -> None:
        super().__init__(Sketch("vl53l5cx", max_m=4), unit, no_target)
        self._label = label and label.lower().strip(" :=")
        self._grid = Grid(columns if rows is None else rows, columns, fov_deg, z_m, pitch_deg, upside_down, mirrored)

    def decode(self, line: bytes) -> Reading | None:
        match, grid = self.LINE.fullmatch(plain_text(line)), self._grid
        if self._label and (not match or match[1] != self._label):
            self._passed_over(self._label, line)
            return None
        self._others = 0
        words = re.findall(self.VALUE, match[2]) if match else []
        if len(words) != grid.rows * grid.columns:
            self.unreadable(
                f"lines like {quote(line)} hold {len(words)} values, not {grid.rows} rows of {grid.columns}: "
                "print the whole grid on one line, and set options.columns and .rows"
            )
            return None
        return grid.reading([self._depth_m(word) for word in words])

    def _depth_m(self, word: str) -> float:
        if word == "invalid":
            return math.nan
        return self._meaning(math.nan if word in ("none", "null") else float(word)).distance_m

    def directions(self) -> list[Direction]:
        return self._grid.directions

    def encode_scan(self, distances_m: Sequence[float]) -> bytes:
        values = ",".join(map(self._printed, self._grid.depths_m(distances_m)))
        return f"{self._label}:{values}\r\n".encode() if self._label else f"{values}\r\n".encode()
