"""A simulated robot, its world and its sensors. Imports only `fusion_drivers`, and nothing of the node."""

from fusion_simulators.noise import PRESETS, Noise
from fusion_simulators.sensor import RecordedSensor, Recordings, SimulatedSensor

__all__ = ["PRESETS", "Noise", "RecordedSensor", "Recordings", "SimulatedSensor"]
