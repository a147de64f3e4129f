"""Recordings of a running node: MCAP files that hold all that is needed to replay its decisions exactly."""

from fusion_node.logs.recording.differences import Differences
from fusion_node.logs.recording.reader import Run, Step, is_recording, read_recording
from fusion_node.logs.recording.recorder import Recorder

__all__ = ["Differences", "Recorder", "Run", "Step", "is_recording", "read_recording"]
