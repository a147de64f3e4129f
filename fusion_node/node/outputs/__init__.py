"""Adapters that hear each event and its decisions. The recorder is one too, in `logs.recording`."""
