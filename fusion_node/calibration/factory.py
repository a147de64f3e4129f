"""One group's rows become a factory: its curves, bursts and dead zone, with caution where the rows are few or none."""

import numpy as np
from msgspec.structs import replace
from scipy.special import betaincinv

from fusion_node.calibration.mixture import PRIOR_ROWS, Knots, fit_mixture, place_knots
from fusion_node.calibration.rows import Floats, Mask, Rows
from fusion_node.calibration.span import MIN_ECHOES, Line
from fusion_node.settings.model import Factory, Figure, Model
from fusion_node.support.errors import InputError

GHOST_FLOOR = 0.005  # a sensor that never lies would stop the robot on any single reading
DROPOUT_FLOOR = 0.002
MOST = 0.95
# A factory that expects long runs of agreeing ghosts would explain away a real obstacle.
MOST_GHOST_PERSIST, MOST_GHOST_REPEAT = 0.5, 0.15
SAME_M = 0.02
UNSEEN_M = 0.3  # a distance this far from every recorded one counts as not recorded
OPEN_ROWS = 20
PLENTY = 500  # fresh readings within the span


def in_span(rows: Rows, model: Model) -> Mask:
    return (rows.truth_m >= model.min_m) & (rows.truth_m <= model.max_m)


def fit_factories(name: str, rows: Rows, line: Line, model: Model, dead_m: Floats) -> dict[str, Factory]:
    """One factory, or three if the rows are few. `model` has the span, and the factories to use where there is no data.

    `rows` are fresh, valid and classified. `dead_m` are readings of objects nearer than the span.
    """
    seen = in_span(rows, model)
    heard = seen & (rows.reading_m < np.inf)
    if (heard & rows.echoes).sum() < MIN_ECHOES:
        raise InputError(f"fewer than {MIN_ECHOES} echoes lie within the span, {model.min_m:g} to {model.max_m:g} m")
    seen_m = place_knots(rows[seen])
    mixture = fit_mixture(rows[heard], seen_m, line, model.min_m, model.max_m)
    at_m = _with_unseen(seen_m, model)

    def extended(curve: Floats) -> Floats:
        return np.interp(at_m, seen_m, curve)

    ghostly = np.zeros(len(rows))
    ghostly[heard] = mixture.ghostly
    ghost, ghost_persist = _ghosts(rows, heard, ghostly, seen_m)
    dropout, dropout_persist = _dropouts(rows, seen, seen_m)
    bias_m, noise_m, ghost, dropout = map(extended, (mixture.bias_m, mixture.noise_m, ghost, dropout))

    # More ghosts make a far reading count for less near the sensor, but would excuse a close one far from it.
    near, far = at_m < seen_m[0], at_m > seen_m[-1]
    noise_m = np.where(
        near | far, np.maximum(noise_m * np.maximum(at_m / seen_m[-1], 1), _worst(model, "noise_m", at_m)), noise_m
    )
    dropout = np.where(near | far, np.maximum(dropout, _worst(model, "dropout", at_m)), dropout)
    ghost = np.where(near, np.maximum(ghost, _worst(model, "ghost", at_m)), ghost)
    bias_m = np.where(near, np.maximum(bias_m, 0.0), bias_m)  # a short bias would put an object farther than it reads
    open_m = rows.reading_m[rows.truth_m > model.max_m]
    if far.any() and len(open_m) >= OPEN_ROWS:  # open space takes the figure at the far end
        ghost[-1] = min((np.sum(open_m < np.inf) + OPEN_ROWS * ghost[-1]) / (len(open_m) + OPEN_ROWS), 0.5)
    ghost = np.maximum(ghost, GHOST_FLOOR / (1 - np.minimum(dropout, MOST)))  # the floor is a share of all readings

    blind_too_close, blind_no_target = _dead_zone_shares(dead_m, model)
    factory = Factory(
        at_m=tuple(at_m.round(3).tolist()),
        bias_m=_metres(bias_m),
        noise_m=_metres(noise_m),
        tail=round(mixture.tail, 3),
        tail_scale=round(mixture.tail_scale, 1),
        dropout=_chances(dropout, DROPOUT_FLOOR),
        dropout_persist=dropout_persist,
        ghost=_chances(ghost, GHOST_FLOOR),
        ghost_too_close=round(float(np.clip(mixture.ghost_too_close, 0.005, MOST)), 3),
        ghost_short=round(float(min(mixture.ghost_short, MOST)), 2),
        ghost_persist=ghost_persist,
        ghost_repeat=_ghost_repeat(rows, ghostly),
        blind_too_close=blind_too_close,
        blind_no_target=blind_no_target,
    )
    if seen.sum() >= PLENTY:
        return {name: factory}
    count = seen.sum() / len(seen_m) / 2  # per knot; halved, because errors come in runs
    return {
        name: factory,
        f"{name}-at-best": _bound(factory, count, 0.05),
        f"{name}-at-worst": _bound(factory, count, 0.95),
    }


def with_spread(name: str, fitted: dict[str, Factory], model: Model, long_by: float) -> dict[str, Factory]:
    """Factories fitted with no truth, widened by `model`'s in all that readings cannot show.

    That is the bias, the dead zone and the dropouts of a soft object. `long_by` is a share of the distance.
    """
    at_m = np.array(fitted[name].at_m)
    at_m = np.union1d(at_m, [m for each in model.factories.values() for m in each.at_m if m <= model.max_m])

    def widened(own: Factory, assumed: Factory, soft: bool) -> Factory:
        dropout, persist = own.at("dropout", at_m), own.dropout_persist
        if soft:
            dropout = np.maximum(dropout, assumed.at("dropout", at_m))
            persist = max(persist[0], assumed.dropout_persist[0]), max(persist[1], assumed.dropout_persist[1])
        return replace(
            own,
            at_m=tuple(at_m.tolist()),
            bias_m=_metres(np.maximum(assumed.at("bias_m", at_m), long_by * at_m if long_by else -np.inf)),
            noise_m=_metres(own.at("noise_m", at_m)),
            ghost=_chances(own.at("ghost", at_m), GHOST_FLOOR),
            dropout=_chances(dropout, DROPOUT_FLOOR),
            dropout_persist=persist,
            blind_too_close=assumed.blind_too_close,
            blind_no_target=assumed.blind_no_target,
        )

    hardest, *others = sorted(model.factories, key=lambda key: model.factories[key].at("dropout", at_m).mean())
    factories = {key: widened(own, model.factories[hardest], False) for key, own in fitted.items()}
    for key in others:
        if (factory := widened(fitted[name], model.factories[key], True)) not in factories.values():
            factories[f"{name}-{key.removeprefix(f'{name}-')}"] = factory
    return factories


def _with_unseen(seen_m: Floats, model: Model) -> Floats:
    near_m = [seen_m[0] - UNSEEN_M] if seen_m[0] - UNSEEN_M > model.min_m else []
    far_m = [seen_m[-1] + UNSEEN_M, model.max_m] if seen_m[-1] + UNSEEN_M < model.max_m - 0.01 else []
    return np.array([*near_m, *seen_m, *far_m])


def _worst(model: Model, figure: Figure, at_m: Floats) -> Floats:
    return np.asarray(np.max([factory.at(figure, at_m) for factory in model.factories.values()], axis=0))


def _previous(rows: Rows, values: Floats | Mask) -> Floats:
    """Each row's predecessor's value; 0 at the start of a log."""
    return np.asarray(np.r_[0.0, values[:-1] * (np.diff(rows.log) == 0)])


def _ghosts(rows: Rows, heard: Mask, ghostly: Floats, at_m: Floats) -> tuple[Floats, float]:
    knots, after, now = Knots(at_m, rows.truth_m[heard]), _previous(rows, ghostly)[heard], ghostly[heard]
    entry = knots.rate((1 - after) * now, 1 - after)
    rates = knots.spread(entry)
    # Where most readings are ghosts anyway, runs mean little, and the one figure must hold at every distance.
    return entry, min(_persistence(now, after * (rates < 0.3), rates, prior=0.1), MOST_GHOST_PERSIST)


def _dropouts(rows: Rows, seen: Mask, at_m: Floats) -> tuple[Floats, tuple[float, float]]:
    dropped = rows.reading_m == np.inf
    after = _previous(rows, dropped)
    # A run that began in open space says nothing about how long a dropout lasts.
    after_seen = _previous(rows, dropped & seen)
    after_two = after_seen * _previous(rows, after_seen)
    after_one = after_seen * (1 - _previous(rows, after))
    knots, now, calm = Knots(at_m, rows.truth_m[seen]), dropped[seen] * 1.0, 1 - after[seen]
    entry = knots.rate(now * calm, calm)
    first, later = Factory().dropout_persist
    rates = knots.spread(entry)
    return entry, (_persistence(now, after_one[seen], rates, first), _persistence(now, after_two[seen], rates, later))


def _persistence(hits: Floats, trials: Floats, rates: Floats, prior: float) -> float:
    """The likeliest chance that a run goes on, given that it never counts as less than the row's own rate."""
    per_mille = (1000 * rates).astype(int)  # rows with the same rate are weighed together
    went_on, ended = (np.bincount(per_mille, trials * outcome, 1000) for outcome in (hits, 1 - hits))

    def likelihood(persist: float) -> float:
        chances = np.maximum(np.arange(1000) / 1000, persist)
        data = np.sum(went_on * np.log(chances) + ended * np.log1p(-chances))
        return float(data + PRIOR_ROWS * (prior * np.log(persist) + (1 - prior) * np.log1p(-persist)))

    return max(range(1, int(100 * MOST) + 1), key=lambda percent: likelihood(percent / 100)) / 100


def _ghost_repeat(rows: Rows, ghostly: Floats) -> float:
    echoes = np.isfinite(rows.reading_m)
    pairs = ghostly * echoes * _previous(rows, ghostly * echoes)
    same = np.abs(np.diff(np.where(echoes, rows.reading_m, 0.0), prepend=0.0)) <= SAME_M
    by_luck = 0.03
    return round(float(np.clip(pairs[same].sum() / (pairs.sum() + PRIOR_ROWS) - by_luck, 0, MOST_GHOST_REPEAT)), 2)


def _dead_zone_shares(dead_m: Floats, model: Model) -> tuple[float, float]:
    """The shares of too close and of no target. Neither is ever ruled out: the next object may be softer."""
    known = [(factory.blind_too_close, factory.blind_no_target) for factory in model.factories.values()]
    prior = np.mean([(close, none, 1 - close - none) for close, none in known], axis=0)
    counts = np.array([np.sum(dead_m == -np.inf), np.sum(dead_m == np.inf), np.isfinite(dead_m).sum()])
    shares = np.maximum((counts + PRIOR_ROWS * prior) / (counts.sum() + PRIOR_ROWS), 0.02)
    shares[2] *= model.blind_reads_m > 0
    too_close, no_target, echo = (shares / shares.sum()).round(2).tolist()
    return too_close, no_target if echo else round(1 - too_close, 2)


def _bound(factory: Factory, count: float, level: float) -> Factory:
    """The factory at one end of the range of figures that only `count` rows per knot leave plausible."""
    at_m = np.array(factory.at_m)
    bias_m, noise_m = factory.at("bias_m", at_m), factory.at("noise_m", at_m)
    doubt = 1.5 * np.exp(2 / np.sqrt(2 * count))

    def rates(figure: Figure, floor: float) -> tuple[float, ...]:
        hits = factory.at(figure, at_m) * count
        return _chances(betaincinv(hits + level, count - hits + 1, level).astype(float), floor)

    bound = replace(factory, ghost=rates("ghost", GHOST_FLOOR), dropout=rates("dropout", DROPOUT_FLOOR))
    if level < 0.5:
        return replace(bound, noise_m=_metres(noise_m / doubt), ghost_persist=0.0, ghost_repeat=0.0)
    return replace(
        bound,
        bias_m=_metres(np.maximum(bias_m, bias_m / 2) + 2 * noise_m / np.sqrt(count)),
        noise_m=_metres(np.maximum(noise_m * doubt, 0.02)),
        ghost_persist=max(factory.ghost_persist, 0.2),
        dropout_persist=(max(factory.dropout_persist[0], 0.7), max(factory.dropout_persist[1], 0.82)),
    )


def _metres(values_m: Floats) -> tuple[float, ...]:
    return tuple((values_m.round(4) + 0.0).tolist())


def _chances(values: Floats, floor: float) -> tuple[float, ...]:
    return tuple(np.clip(values, floor, MOST).round(3).tolist())
