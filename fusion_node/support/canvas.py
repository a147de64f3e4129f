"""Drawing in a terminal. Braille gives each character two by four dots, which are about square. Points are x + yj."""

import cmath
from collections.abc import Iterable
from itertools import groupby

from rich.text import Text

COLUMNS = 78
MOST_STEPS = 1000  # a longer line lies mostly outside the picture
DOT_BITS = (0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80)  # by row, then column


class Canvas:
    """The box between two corners, as large as fits. A character takes the style of what was last drawn in it."""

    def __init__(self, low: complex, high: complex, most_rows: int) -> None:
        size = high - low
        self._top_left = complex(low.real, high.imag)
        self._dot_m = max(size.real / (2 * COLUMNS - 1), size.imag / (4 * most_rows - 1))
        self._rows = round(size.imag / self._dot_m) // 4 + 1
        self._cells: dict[tuple[int, int], tuple[int, str]] = {}
        self._letters: dict[tuple[int, int], str] = {}

    def line(self, start: complex, end: complex) -> list[complex]:
        steps = int(min(abs(end - start) / self._dot_m, MOST_STEPS)) + 1
        return [start + (end - start) * step / steps for step in range(steps + 1)]

    def arc(self, centre: complex, radius_m: float, from_rad: float, to_rad: float) -> list[complex]:
        steps = int(2 * radius_m * (to_rad - from_rad) / self._dot_m) + 1
        return [centre + cmath.rect(radius_m, from_rad + (to_rad - from_rad) * (n + 0.5) / steps) for n in range(steps)]

    def draw(self, points: Iterable[complex], style: str = "") -> None:
        for point in points:
            row, down, column, across = self._place(point)
            self._cells[row, column] = self._cells.get((row, column), (0, ""))[0] | DOT_BITS[down][across], style

    def label(self, point: complex, words: str) -> None:
        """Centred on the point, unless another label is in the way."""
        row, _, column, _ = self._place(point)
        first = max(min(column - len(words) // 2, COLUMNS - len(words)), 0)
        letters = {(row, first + index): letter for index, letter in enumerate(words)}
        if self._letters.keys().isdisjoint(letters):
            self._letters |= letters

    def text(self) -> Text:
        lines = [Text() for _ in range(self._rows)]
        for row, line in enumerate(lines):
            for style, run in groupby((self._shown(row, column) for column in range(COLUMNS)), lambda cell: cell[1]):
                line.append("".join(character for character, _ in run), style)
            line.rstrip()
        return Text("\n").join(lines)

    def _place(self, point: complex) -> tuple[int, int, int, int]:
        dot = (point - self._top_left) / self._dot_m
        return *divmod(round(-dot.imag), 4), *divmod(round(dot.real), 2)

    def _shown(self, row: int, column: int) -> tuple[str, str]:
        if (row, column) in self._letters:
            return self._letters[row, column], ""
        bits, style = self._cells.get((row, column), (0, ""))
        return chr(0x2800 + bits) if bits else " ", style
