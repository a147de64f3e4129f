"""The guards that weigh one sensor's memory against the others' in its zone."""

from fusion_node.core.lookout import SOON, TRACK_S
from fusion_node.core.sensor import APART_M, Sensor

DISAGREE_S = 0.299  # of close echoes against another sensor's word: at 0.1 s, real ghosts set it off
NEARLY_M = 0.1  # an object this near the stop distance may be what the filter stopped for
TOGETHER_S, LAST_SIGHT_S = 0.5, 0.1  # how far apart two sensors may first see one object, and last see it


def hold_what_is_sighted(sensor: Sensor, time_s: float, stop_m: float) -> None:
    """A run of close readings is an object, even where the filter has learned to call them ghosts."""
    lookout = sensor.lookout
    contradicted = bool(sensor.others) and sensor.contradicted(stop_m)
    lookout.disagrees = contradicted and lookout.seen_s - lookout.close_since_s >= DISAGREE_S
    if lookout.sighted > 0.999 and (lookout.disagrees or not contradicted):
        lookout.hold(time_s)


def hold_what_stopped_the_filter(sensors: list[Sensor], time_s: float, stop_m: float) -> None:
    """Every sensor that saw what the filter stopped for must go on to account for it."""
    for sensor in sensors:
        lookout, track = sensor.lookout, sensor.lookout.track
        if lookout.holding:
            continue
        lately_s = 2 * TRACK_S + 10 * sensor.pulse.period_s
        nearly = track is not None and track.distance_m < stop_m + NEARLY_M and time_s - track.time_s < lately_s
        if nearly or (lookout.close_run > 1 and lookout.close_gap < SOON):
            lookout.hold(time_s)
            if lookout.misses and lookout.close_gap:
                lookout.go_blind(time_s)


def hold_what_was_lost(sensor: Sensor, time_s: float, stop_m: float) -> None:
    """An object lost on its way in arrives all the same, unless another sensor still follows it."""
    lookout = sensor.lookout
    for track in (lookout.track, lookout.ousted, lookout.waited):
        if track and not lookout.holding and track.arrives(time_s, stop_m, sensor.pulse.period_s, sensor.profile.lag_s):
            if any(other.sees_m() < track.distance_m + APART_M for other in sensor.others):
                lookout.track = lookout.ousted = lookout.waited = None
                return
            lookout.hold(time_s)
            lookout.go_blind(time_s)


def seen_to_leave_by_another(sensor: Sensor) -> bool:
    """Whether another sensor held this blind one's object for as long as it did, and has watched it go."""
    seen_s, slack_s = sensor.lookout.seen_s, sensor.profile.lag_s + sensor.profile.refresh_s + LAST_SIGHT_S
    return sensor.lookout.holding and any(
        not other.lookout.holding
        and other.sees_m() > other.lookout.held_m + APART_M
        and other.lookout.held_s - TOGETHER_S <= seen_s <= other.lookout.seen_s + other.pulse.period_s + slack_s
        for other in sensor.others
    )
