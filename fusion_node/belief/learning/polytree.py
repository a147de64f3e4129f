"""Which conditionals lead from the observed variables to a target, given a polytree of dependencies.

The observed variables become one root. Turning the edges toward the target, as the paper does, is not enough: it makes
X and Z independent in X -> Y <- Z. So each later variable gets as parents all the earlier ones that the others do not
d-separate from it.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence

from fusion_node.support.errors import InputError, option


class Polytree:
    def __init__(self, edges: Iterable[tuple[str, str]]) -> None:
        """From (parent, child) pairs. InputError if they close a loop, whatever their directions."""
        self.edges: tuple[tuple[str, str], ...] = ()
        self._neighbours: dict[str, list[str]] = {}
        for parent, child in dict.fromkeys(edges):
            if child in self._paths_from(parent):
                raise InputError(
                    f"the edge {parent}:{child} closes a loop; a polytree has at most one path between two variables"
                )
            self.edges += ((parent, child),)
            self._neighbours.setdefault(parent, []).append(child)
            self._neighbours.setdefault(child, []).append(parent)

    @property
    def variables(self) -> list[str]:
        return list(self._neighbours)

    def separated(self, one: str, other: str, given: Collection[str]) -> bool:
        """Whether `given` d-separates the two."""
        path = self._paths_from(one).get(other)
        if path is None:
            return True
        for before, middle, after in zip(path, path[1:], path[2:], strict=False):
            if (before, middle) in self.edges and (after, middle) in self.edges:
                if not any(name in given for name in self._with_descendants(middle)):
                    return True
            elif middle in given:
                return True
        return False

    def steps(self, observed: Sequence[str], target: str) -> list[tuple[str, tuple[str, ...]]]:
        """Each variable to fit and its parents, in order: farthest from the target first, the target last."""
        if outside := [name for name in (*observed, target) if name not in self._neighbours]:
            raise InputError(
                f"no edge has {', '.join(outside)}; add one, or name the observed columns with {option('observed')}"
            )
        paths = self._paths_from(target)
        hidden = [name for name in self._neighbours if name not in observed]
        hidden.sort(key=lambda name: len(paths[name]) if name in paths else math.inf, reverse=True)
        order = [*observed, *hidden]
        needed, steps = {target}, []
        for name in reversed(hidden):
            if name in needed:
                earlier = order[: order.index(name)]
                parents = tuple(each for each in earlier if not self.separated(each, name, set(earlier) - {each}))
                needed.update(parents)
                steps.append((name, parents))
        return steps[::-1]

    def _paths_from(self, start: str) -> dict[str, list[str]]:
        paths, reached = {start: [start]}, [start]
        for name in reached:
            for neighbour in self._neighbours.get(name, ()):
                if neighbour not in paths:
                    paths[neighbour] = [*paths[name], neighbour]
                    reached.append(neighbour)
        return paths

    def _with_descendants(self, name: str) -> Iterator[str]:
        yield name
        for parent, child in self.edges:
            if parent == name:
                yield from self._with_descendants(child)
