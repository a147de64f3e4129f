"""The node against its rivals, on simulated hours with ground truth."""
