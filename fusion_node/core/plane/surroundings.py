"""All of a robot's sensors, and the one table of points that they fill."""

import itertools

import msgspec
import numpy as np

from fusion_node.core.beam import BeamState
from fusion_node.core.odometry import Odometer
from fusion_node.core.plane import flow, sectors
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.cone import LIVE_ROWS, Cone, ConeState
from fusion_node.core.plane.keeper import KeeperState
from fusion_node.core.plane.memory import Memory, Remembered
from fusion_node.core.plane.scanner import Scanner, ScannerState
from fusion_node.core.plane.sweep import Outline
from fusion_node.core.sensor import SensorState
from fusion_node.core.switch import Switch, SwitchState
from fusion_node.settings import Setup

Device = Cone | Scanner | Switch


class SurroundingsState(msgspec.Struct):
    table: bytes
    vacated: list[tuple[float, int, float, float]]
    cones: list[tuple[ConeState, KeeperState, SensorState, BeamState, bytes]]
    scanners: list[ScannerState]
    switches: list[SwitchState]


class Surroundings:
    def __init__(self, setup: Setup, odometer: Odometer) -> None:
        settings = setup.settings
        assert settings.robot
        self.odometer, self.outline, self.names = odometer, Outline.of(settings.robot), list(settings.sensors)
        rows = [
            {"range": LIVE_ROWS, "scan": sectors.ROWS + flow.ROWS}.get(each.kind, 0)
            for each in settings.sensors.values()
        ]
        self.memory = memory = Memory(self.outline, rows)
        self.horizon_m = self.outline.outer_m + max(map(setup.top_stop_m, settings.zones)) + p.NEAR_M / 2
        self.devices: list[Device] = []
        for number, (name, first) in enumerate(zip(self.names, itertools.accumulate([0, *rows]), strict=False)):
            match settings.sensors[name].kind:
                case "range":
                    self.devices.append(Cone(setup, name, number, first, odometer, memory))
                case "scan":
                    own = memory.table[first : first + rows[number]]
                    self.devices.append(Scanner(setup, name, own, odometer, self.outline, self.horizon_m))
                case _:
                    self.devices.append(Switch(setup, name))
        self.cones = [each for each in self.devices if isinstance(each, Cone)]
        self._scanners = [each for each in self.devices if isinstance(each, Scanner)]
        self._switches = [each for each in self.devices if isinstance(each, Switch)]

    def places(self) -> list[Remembered]:
        return self.memory.remembered(self.odometer.pose, self.names)

    @property
    def state(self) -> SurroundingsState:
        cones = [
            (each.state, each.keeper.state, each.sensor.state, each.beam.state, each.history.tobytes())
            for each in self.cones
        ]
        scanners, switches = [each.state for each in self._scanners], [each.state for each in self._switches]
        return SurroundingsState(self.memory.table.tobytes(), self.memory.vacated, cones, scanners, switches)

    @state.setter
    def state(self, state: SurroundingsState) -> None:
        memory = self.memory
        memory.table[:], memory.vacated = np.frombuffer(state.table).reshape(memory.table.shape), state.vacated
        for cone, saved in zip(self.cones, state.cones, strict=True):
            cone.state, cone.keeper.state, cone.sensor.state, cone.beam.state, history = saved
            cone.history[:] = np.frombuffer(history).reshape(cone.history.shape)
            if not memory.is_sound(cone.keeper.state.place, len(self.names)):
                raise ValueError("out of range")  # the kernels do not check their indices
        for scanner, scanner_state in zip(self._scanners, state.scanners, strict=True):
            scanner.state = scanner_state
        for switch, switch_state in zip(self._switches, state.switches, strict=True):
            switch.state = switch_state
