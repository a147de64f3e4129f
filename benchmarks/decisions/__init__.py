"""The node against the baselines, on simulated hours with ground truth."""
