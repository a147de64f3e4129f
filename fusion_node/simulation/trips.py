"""Checks a trip against its expectations, by where the robot went and not by what the node said."""

import math

from fusion_node.simulation.judge import Check, Outcome, nearest, never_closer
from fusion_simulators.plane import Plane
from fusion_simulators.scenario import Scenario
from fusion_simulators.trip import STILL_S, Trip


def judge_trip(scenario: Scenario, plane: Plane, seed: int, held_by: str = "") -> Outcome:
    """`held_by` is what last cut the robot's command, in words."""
    expect, trip_s, travel_m = scenario.expect, plane.arrived_s, plane.drive.travel_m
    trip = Trip(trip_s and round(trip_s, 3), tuple(plane.contacts), plane.follower.detours)
    collided = any(contact.own_motion for contact in trip.contacts)
    where = f"x = {plane.drive.pose.at.real:.2f} m, y = {plane.drive.pose.at.imag:.2f} m"
    if trip_s is not None:
        ending = f"arrived after {trip_s:.1f} s"
    elif plane.fallen:
        ending = f"went over the edge at {where}"
    elif plane.over:
        ending = f"stood still for {STILL_S:g} s from {plane.still[0]:.1f} s, at {where}"
    else:
        ending = f"had not arrived after {scenario.seconds:g} s, at {where}"
    ending += f", with {trip.detours} detour{'s' * (trip.detours > 1)}" * bool(trip.detours)
    ending += f"; last held by {held_by}" * bool(held_by and trip_s is None)
    checks = [
        Check("no collision", not collided, "; ".join(map(str, trip.contacts[:3])) or nearest(*plane.closest)),
        Check("needs no human", trip_s is not None, ending),
    ]
    if expect.max_trip_s is not None:
        checks.append(
            Check(f"arrives within {expect.max_trip_s:g} s", (trip_s or math.inf) <= expect.max_trip_s, ending)
        )
    if expect.never_closer_m is not None:
        checks.append(never_closer(expect.never_closer_m, plane.closest))
    if (least_m := expect.min_travel_m) is not None:
        checks.append(Check(f"travels at least {least_m:g} m", travel_m >= least_m, f"travelled {travel_m:.2f} m"))
    return Outcome(
        seed=seed,
        checks=checks,
        seconds=plane.time_s,
        collided=collided,
        closest_m=round(max(plane.closest[0], 0.0), 4) if plane.closest[2] else None,
        travel_m=round(travel_m, 4),
        trip=trip,
    )
