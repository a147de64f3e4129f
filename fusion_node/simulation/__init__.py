"""Scenarios run against a node: on virtual time, in real time over serial lines, and as the demo."""
