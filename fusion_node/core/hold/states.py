"""The states of a hold, the signs that move it, and the one table of transitions. docs/filter.md prints the table."""

from typing import Literal

State = Literal[
    "clear",  # nothing is held
    "glimpsed",  # the filter stopped for a reading or two
    "seen",  # an object is close
    "inside",  # it is in a dead zone, from where this sensor may read it as far
    "lost",  # it was followed in, and its echoes ended
    "buried",  # it was followed into such a dead zone
]
Sign = Literal[
    "glimpse",  # close readings that may be ghosts
    "sight",  # close readings that ghosts do not explain, or a track within the stop distance
    "vanish",  # a followed object stopped echoing on its way in, and is due
    "enter",  # the object reached the dead zone
    "bury",  # and was followed there
    "account",  # it was followed back out of the dead zone, or has been in steady view again
    "leave",  # far echoes that agree, or the word of another sensor that held the same object
    "time",  # the state's wait has passed with no close echo
    "free",  # a reset, or odometry that shows the robot backing or turning away
]

_ENDS: dict[Sign, State] = {"leave": "clear", "time": "clear", "free": "clear"}

# A sign that a state does not list changes nothing.
TRANSITIONS: dict[State, dict[Sign, State]] = {
    "clear": {"glimpse": "glimpsed", "sight": "seen", "vanish": "lost"},
    "glimpsed": {"sight": "seen", "vanish": "lost", **_ENDS},
    "seen": {"vanish": "lost", "enter": "inside", "bury": "buried", **_ENDS},
    "inside": {"vanish": "buried", "bury": "buried", "account": "seen", **_ENDS},
    "lost": {"enter": "buried", "bury": "buried", "account": "seen", **_ENDS},
    "buried": {"account": "seen", **_ENDS},
}
