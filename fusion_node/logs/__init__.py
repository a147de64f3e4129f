"""Logs: reading them, replaying them through a pipeline, and judging the decisions."""
