"""Which of the nodes that share a name is the gate's own. No I/O."""

MOST_BOOTS = 1000  # remembered; older ones are long gone


class Twins:
    """A node that only ever spoke after another may be its restart. Two that spoke in turns ran side by side.

    Of such a pair, the gate's own is the one that it followed first. If it followed neither, it cannot tell, and both
    are strangers. This outlasts the gate's connections.
    """

    def __init__(self) -> None:
        self.strangers: set[str] = set()
        self._boots: dict[str, bool] = {}  # in the order first heard: whether the gate has followed it
        self._last: str | None = None

    def hear(self, boot: str) -> None:
        if boot == self._last or boot in self.strangers:
            return
        if boot in self._boots:  # so all that were first heard since have run beside it
            boots = list(self._boots)
            rivals = [each for each in boots[boots.index(boot) :] if each not in self.strangers]
            own = next((each for each in rivals if self._boots[each]), None)
            if len(rivals) > 1:
                self.strangers.update(each for each in rivals if each != own)
        else:
            self._boots[boot] = False
            if len(self._boots) > MOST_BOOTS:
                del self._boots[oldest := next(iter(self._boots))]
                self.strangers.discard(oldest)
        self._last = boot

    def follow(self, boot: str) -> None:
        """This node has been alone for long enough to count as the gate's own."""
        if boot in self._boots:
            self._boots[boot] = True
