"""Typed settings and sensor models, read from TOML."""

from fusion_gate.broker import Mqtt
from fusion_node.settings.detector import Detector
from fusion_node.settings.model import Factory, Model, built_in_models, load_model
from fusion_node.settings.record import Record
from fusion_node.settings.robot import Robot
from fusion_node.settings.setup import Setup, codec_of, load_setup, resolve
from fusion_node.settings.tables import Combination, Node, Sensor, Settings, Speed, Unit, Zone

__all__ = [
    "Combination",
    "Detector",
    "Factory",
    "Model",
    "Mqtt",
    "Node",
    "Record",
    "Robot",
    "Sensor",
    "Settings",
    "Setup",
    "Speed",
    "Unit",
    "Zone",
    "built_in_models",
    "codec_of",
    "load_model",
    "load_setup",
    "resolve",
]
