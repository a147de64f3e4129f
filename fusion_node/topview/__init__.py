"""The robot from above: what a moment holds (`scene`), who gathers it (`onlooker`), and its picture (`terminal`)."""
