"""A simulated robot, its world and its sensors. Of the node it knows the settings, and nothing that decides."""

from fusion_simulators.noise import PRESETS, Noise
from fusion_simulators.sensor import RecordedSensor, Recordings, SimulatedSensor

__all__ = ["PRESETS", "Noise", "RecordedSensor", "Recordings", "SimulatedSensor"]
