"""One offline page that shows why the robot stopped."""

from fusion_node.analysis.report.collect import Report

__all__ = ["Report"]
