"""A decision, or the cut of a command, in one line, for people."""

from fusion_gate.messages import Cut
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
        case "blind" if settings.robot:
            return (
                f"{who} has not echoed yet, or saw something there that may not have gone. This ends with its echoes, "
                f"with backing or turning away, or with `fusion-node reset CONFIG {decision.zone}`"
            )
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
        case "cliff":
            return f"{who} sees no floor; back away"
        case "contact":
            return f"{who} is pressed, or was within the last second; back away"
        case "detected":
            return f"{who} does not rule out an obstacle"
        case "unsure" if decision.sensor and decision.p_upper < settings.zones[decision.zone].stop_risk:
            return f"{who} saw something close, and has not yet seen it leave"
        case _:
            return f"{where}; the {chance}"


def explain_cut(cut: Cut) -> str:
    """The words hold no figure that changes as the robot drives, so that they can be logged on each change."""
    who, side = cut.sensor or "a sensor", "ahead" if (cut.x_m or 0.0) >= 0 else "behind"
    if cut.y_m is not None and cut.x_m is not None and abs(cut.y_m) > abs(cut.x_m) / 2:
        side += " on the left" if cut.y_m > 0 else " on the right"
    where = "" if cut.x_m is None else f" {side}"
    words = {
        "": "",
        "bad_command": "the command is not a finite number",
        "top_speed": f"any faster, {who} would see an edge too late" if cut.sensor else "the command is over max_m_s",
        "unseen": "no sensor has shown that it sees far enough that way; this ends once one gets echoes from there",
        "blocked": f"{who} sees something{where}; wait, turn or back away",
        "unsure": f"{who} may see something{where}",
        "place": f"{who} saw something{where} that may still be there; turn, back away for another look, or reset",
        "blind": f"{who} has no echo to show that the way is free; turn, back away or reset",
        "disagreement": f"{who} sees something that another does not" if cut.sensor else "another node has this name",
        "detected": f"{who} does not rule out an obstacle",
        "cliff": f"{who} sees no floor; back away",
        "contact": f"{who} is pressed; back away",
        "stale": f"nothing comes from {who}; check its wire",
        "sensor_fault": f"{who} gives nothing that can be believed; check it, and its cover",
        "starting": f"waiting for fresh readings from {who}",
        "shutdown": "the node is shutting down",
    }[cut.cause]
    return words and f"{cut.cause}: {words}"
