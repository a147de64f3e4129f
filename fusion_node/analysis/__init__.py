"""Reports, baselines and comparisons of what a pipeline decided."""
