"""Getting to know a sensor: which ports there are, what speaks on one, and the settings that would read it."""
