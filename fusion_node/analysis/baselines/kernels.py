"""The baselines' inner loops. A baseline is `screen`, then perhaps `median` or `kalman`, then `runs` and `latch`.

The stages pass on a *level* per row: the distance that the row's channel now believes, or nan for no news. A channel
is a sensor, or all of them where one filter is fed by all. Any channel can stop the robot.
"""

import numpy as np
from numpy.typing import NDArray

from fusion_node.logs import scores
from fusion_node.support.jit import compiled

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

START_SPEED_M_S = 1.0  # the standard deviation of a new track's speed
AGREE_M = 0.1  # rejects agree within this, or four times the noise, plus what START_SPEED_M_S covers between them


@compiled
def screen(
    time_s: Floats, sensor: Ints, channel: Ints, distance_m: Floats, nearest_m: Floats, ignore_s: float, heed: bool
) -> Floats:
    """Drop no-target for `ignore_s` after the channel's last echo. Too close is the span's start if we `heed` it."""
    level_m = np.empty(len(time_s))
    echo_s = np.full(len(nearest_m), -np.inf)
    for row in range(len(time_s)):
        value_m = distance_m[row]
        if value_m == -np.inf:
            value_m = nearest_m[sensor[row]] if heed else np.nan
        if value_m < np.inf:
            echo_s[channel[row]] = time_s[row]
        elif time_s[row] - echo_s[channel[row]] < ignore_s:
            value_m = np.nan
        level_m[row] = value_m
    return level_m


@compiled
def median(level_m: Floats, channel: Ints, is_reading: Flags, channels: int, window: int) -> Floats:
    """The median of each channel's last `window` readings. A dropped reading takes a place, but is left out."""
    medians_m = np.full(len(level_m), np.nan)
    recent_m, ordered_m = np.full((channels, window), np.nan), np.empty((channels, window))
    oldest, counts = np.zeros(channels, np.int64), np.zeros(channels, np.int64)
    for row in range(len(level_m)):
        if not is_reading[row]:
            continue
        c, new_m = channel[row], level_m[row]
        old_m, count = recent_m[c, oldest[c]], counts[c]
        recent_m[c, oldest[c]] = new_m
        oldest[c] = oldest[c] + 1 if oldest[c] + 1 < window else 0
        if old_m == old_m:
            count -= 1
            for place in range(count):
                if ordered_m[c, place] >= old_m:
                    ordered_m[c, place] = ordered_m[c, place + 1]
        if new_m == new_m:
            place = count
            while place and ordered_m[c, place - 1] > new_m:
                ordered_m[c, place] = ordered_m[c, place - 1]
                place -= 1
            ordered_m[c, place] = new_m
            count += 1
        counts[c] = count
        if count:
            medians_m[row] = (ordered_m[c, (count - 1) // 2] + ordered_m[c, count // 2]) / 2
    return medians_m


@compiled
def kalman(
    time_s: Floats,
    level_m: Floats,
    sensor: Ints,
    channel: Ints,
    tally: Ints,
    noise_m: Floats,
    density: float,
    gate: float,
    restart: int,
) -> Floats:
    """The mean of a constant-velocity Kalman filter per channel, whose acceleration is white noise of that `density`.

    A reading more than `gate` standard deviations from the prediction is rejected, and the filter coasts. `restart`
    agreeing rejects in a row, counted per `tally`, start a new track. No-target ends the track.
    """
    means_m = np.empty(len(time_s))
    tracks = np.full((len(noise_m), 6), np.nan)  # time, distance, speed and their covariance; inf is open space
    rejects, reject_m, reject_s = np.zeros(len(noise_m), np.int64), np.zeros(len(noise_m)), np.zeros(len(noise_m))
    for row in range(len(time_s)):
        c, t, z, now_s = channel[row], tally[row], level_m[row], time_s[row]
        dt, x, v = now_s - tracks[c, 0], tracks[c, 1], tracks[c, 2]
        pxx, pxv, pvv = tracks[c, 3], tracks[c, 4], tracks[c, 5]
        if x < np.inf:
            x += v * dt
            pxx += dt * (2 * pxv + dt * (pvv + density * dt / 3))
            pxv += dt * (pvv + density * dt / 2)
            pvv += density * dt
        if z == np.inf:
            x = np.inf
        elif z == z:
            r = noise_m[sensor[row]] ** 2
            miss, spread = z - x, pxx + r
            if x < np.inf and miss * miss <= gate * gate * spread:
                kx, kv = pxx / spread, pxv / spread
                x, v = x + kx * miss, v + kv * miss
                pxx, pxv, pvv = pxx - kx * pxx, pxv - kx * pxv, pvv - kv * pxv
                rejects[t] = 0
            else:
                agree_m = max(AGREE_M, 4 * noise_m[sensor[row]]) + START_SPEED_M_S * min(now_s - reject_s[t], 0.25)
                fresh = abs(z - reject_m[t]) <= agree_m and now_s - reject_s[t] < 1.0
                rejects[t] = rejects[t] + 1 if fresh else 1
                reject_m[t], reject_s[t] = z, now_s
                if rejects[t] >= restart:
                    x, v, pxx, pxv, pvv = z, 0.0, r, 0.0, START_SPEED_M_S**2
                    rejects[t] = 0
        tracks[c, 0], tracks[c, 1], tracks[c, 2] = now_s, x, v
        tracks[c, 3], tracks[c, 4], tracks[c, 5] = pxx, pxv, pvv
        means_m[row] = x
    return means_m


@compiled
def decisive_rows(level_m: Floats, channel: Ints, channels: int, edges_m: Floats, depth: int) -> Ints:
    """The rows that can matter to `runs` of up to `depth`, at thresholds among `edges_m`, which rise from -inf to inf.

    Once a channel has stayed between the same two edges for that long, more of the same changes nothing.
    """
    kept, count = np.empty(len(level_m), np.int64), 0
    low_m, high_m, run = np.full(channels, np.nan), np.full(channels, np.nan), np.zeros(channels, np.int64)
    for row in range(len(level_m)):
        if level_m[row] == level_m[row]:
            c, value_m = channel[row], min(level_m[row], 1e300)
            if not low_m[c] <= value_m < high_m[c]:
                above = np.searchsorted(edges_m, value_m, side="right")
                low_m[c], high_m[c], run[c] = edges_m[above - 1], edges_m[above], 0
            run[c] += 1
            kept[count] = row
            count += run[c] <= depth
    return kept[:count]


@compiled
def runs(
    rows: Ints, level_m: Floats, channel: Ints, channels: int, threshold_m: float, under: bool, length: int
) -> Ints:
    """Those of `rows` at which a channel has had `length` levels in a row under the threshold, or else not under it."""
    found, count = np.empty(len(rows), np.int64), 0
    run = np.zeros(channels, np.int64)
    for row in rows:
        c = channel[row]
        run[c] = run[c] + 1 if (level_m[row] < threshold_m) == under else 0
        found[count] = row
        count += run[c] == length
    return found[:count].copy()


@compiled
def latch(stops: Ints, releases: Ints, silences: Ints, channel: Ints, channels: int) -> Ints:
    """The rows at which the decision changes, starting from STOP.

    It takes the rows at which a channel stops, at which one releases, and at which a silence starts or ends.
    """
    flips, count = np.empty(len(stops) + len(releases) + len(silences), np.int64), 0
    stopped, stoppers, never = np.ones(channels, np.bool_), channels, len(channel)
    s = r = q = 0
    while True:
        stop = stops[s] if s < len(stops) else never
        release = releases[r] if r < len(releases) else never
        silence = silences[q] if q < len(silences) else never
        row = min(stop, release, silence)
        if row == never:
            return flips[:count]
        s, r, q = s + (row == stop), r + (row == release), q + (row == silence)
        if row == min(stop, release) and stopped[channel[row]] != (row == stop):
            stopped[channel[row]] = row == stop
            stoppers += 1 if row == stop else -1
        if (stoppers == 0 and q % 2 == 0) != (count % 2 == 1):
            flips[count] = row
            count += 1


tally = compiled(scores.tally)
