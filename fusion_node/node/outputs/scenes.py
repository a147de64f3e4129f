"""The robot from above, for `watch`: a few times a second, and never in the way of a decision."""

import math

import msgspec

from fusion_gate.topics import Topics
from fusion_node.core.pipeline import Pipeline
from fusion_node.node.outputs.publisher import Outlet
from fusion_node.topview.onlooker import Onlooker

SCENE_S = 0.2  # at the most often


class Scenes(Onlooker):
    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__(pipeline)
        self._topic, self._sent_s = Topics(pipeline.setup.settings.node.name).scene, -math.inf

    def beat(self, now_s: float, outlet: Outlet | None) -> None:
        if outlet and not outlet.congested and now_s - self._sent_s >= SCENE_S:
            scene, self._sent_s = self.scene(now_s), now_s
            scene.body = self.body
            outlet.send(self._topic, msgspec.json.encode(scene))
