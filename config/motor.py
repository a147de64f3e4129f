"""The motor side. Start `fusion-node run robot.toml`, then `python motor.py robot.toml`."""

import sys
import time

from fusion_node import Gate

with Gate.from_file(sys.argv[1], zones=["front"]) as gate:  # or Gate("mqtt://host", "robot1", ["front"])
    while True:
        speed_m_s = min(0.5, gate.safe_m_s) if gate.go else 0.0
        print(f"{speed_m_s:.2f} m/s  {gate.reason}")  # command your motors here, on every cycle
        time.sleep(0.05)
