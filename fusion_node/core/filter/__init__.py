"""The interval filter. It knows nothing of the guards."""
