"""Evidence spaces, with one likelihood mapping, and generalized ones, with a set of them."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction

from fusion_node.evidence.mappings import Chances, Mappings, Name, Prior, in_order
from fusion_node.evidence.rows import Combination
from fusion_node.evidence.stream import Bounds, Observations, Stream, UndefinedError
from fusion_node.support.chances import Number, distribution


def combine(first: Prior, second: Prior) -> dict[str, Number]:
    """Dempster's rule for two probabilities, such as a prior and a weight of evidence: their product, normalised."""
    names = tuple(first)
    a, b = distribution(list(first.values()), "first"), distribution(in_order(second, names, "second"), "second")
    products = [Fraction(x) * Fraction(y) for x, y in zip(a, b, strict=True)]
    if not (total := sum(products)):
        raise UndefinedError("the two probabilities have no hypothesis in common, so they cannot be combined")
    kind = Fraction if isinstance(a[0] + b[0], Fraction) else float
    return {name: kind(each / total) for name, each in zip(names, products, strict=True)}


class GeneralizedSpace(Mappings):
    """Hypotheses, observations, and likelihood mappings of which nobody knows the right one."""

    def spaces(self) -> Iterator[EvidenceSpace]:
        """The evidence space of each distinct mapping."""
        for choice in self.choices():
            mapping = {name: self.sets[name][index] for name, index in zip(self.hypotheses, choice, strict=True)}
            yield EvidenceSpace(self.hypotheses, self.observations, mapping)

    def weights(self, observed: Observations, combination: Combination = "same-mapping") -> list[dict[str, Number]]:
        """The set of weights of evidence of one observation, or of a sequence."""
        return Stream(self, None, combination).extend(observed).weights()

    def weight_bounds(self, observed: Observations, combination: Combination = "same-mapping") -> Bounds:
        return Stream(self, None, combination).extend(observed).weight()

    def posteriors(
        self, prior: Prior, observed: Observations, combination: Combination = "same-mapping"
    ) -> list[dict[str, Number]]:
        """The set of posteriors that are defined."""
        return Stream(self, prior, combination).extend(observed).posteriors()

    def posterior_bounds(
        self, prior: Prior, observed: Observations, combination: Combination = "same-mapping"
    ) -> Bounds:
        return Stream(self, prior, combination).extend(observed).posterior()


class EvidenceSpace:
    """Hypotheses, observations, and the one likelihood mapping."""

    def __init__(
        self, hypotheses: Iterable[Name], observations: Iterable[Name], mapping: Mapping[str, Chances]
    ) -> None:
        self.generalized = GeneralizedSpace(hypotheses, observations, [mapping])
        self.hypotheses, self.observations = self.generalized.hypotheses, self.generalized.observations
        self.mapping = {name: functions[0] for name, functions in self.generalized.sets.items()}

    def weight(self, observed: Observations) -> dict[str, Number]:
        """The weight of evidence: each hypothesis's likelihood, divided by the sum of them all."""
        return self.generalized.weights(observed)[0]

    def posterior(self, prior: Prior, observed: Observations) -> dict[str, Number]:
        """The prior combined with the weight of evidence by Dempster's rule."""
        return self.generalized.posteriors(prior, observed)[0]
