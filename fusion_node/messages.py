"""What the node tells the world about a zone. The motor side installs alone, so it holds the definitions."""

from fusion_gate.messages import REASONS, Decision, Reason

__all__ = ["REASONS", "Decision", "Reason"]
