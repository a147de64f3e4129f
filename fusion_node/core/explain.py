"""A decision in one line, for people."""

from fusion_node.messages import Decision
from fusion_node.settings import Setup


def explain(decision: Decision, setup: Setup) -> str:
    return f"{decision.zone}: {'GO' if decision.go else 'STOP'} ({decision.reason}): {_cause(decision, setup)}"


def _cause(decision: Decision, setup: Setup) -> str:
    who, settings = decision.sensor or "a sensor", setup.settings
    where = "open space" if decision.distance_m is None else f"{decision.distance_m:.2f} m"
    chance = f"chance of something within {decision.stop_m:.2f} m is {decision.p_lower:.2f} to {decision.p_upper:.2f}"
    timeout_s = setup.timeout_s(who) if who in settings.sensors else None
    lately = f"for {timeout_s:g} s (timeout_s)" if timeout_s else "within its timeout_s"
    match decision.reason:
        case "shutdown":
            return "the node is shutting down"
        case "stale":
            return f"nothing from {who} {lately}"
        case "sensor_fault" if timeout_s:
            return (
                f"{who} has given only invalid readings {lately}, or echoes that never agree, "
                "or one value while the robot drove that far"
            )
        case "sensor_fault":
            return f"only invalid readings from {who} {lately}"
        case "starting":
            return f"waiting for fresh readings from {who}"
        case "blind":
            return (
                f"{who} has no echo to show that the way is free. Unless it followed something in, or has not echoed "
                f"yet, this ends in a few seconds. Otherwise it takes steady echoes beyond {decision.stop_m:.2f} m, "
                f"backing or turning away, or `fusion-node reset CONFIG {decision.zone}`"
            )
        case "disagreement" if decision.sensor is None:
            return "another node has this name"
        case "disagreement":
            return f"{who} sees something at {where} that another sensor does not"
        case "detected":
            return f"{who} does not rule out an obstacle"
        case "unsure" if decision.sensor and decision.p_upper < settings.zones[decision.zone].stop_risk:
            return f"{who} saw something close, and has not yet seen it leave"
        case _:
            return f"{where}; the {chance}"
