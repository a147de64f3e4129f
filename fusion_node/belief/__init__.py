"""Belief functions. Names load on first use, so that the node's detectors never pay for numpy or scipy."""
