"""What one sensor holds against a GO. A hold can keep a STOP that the filter would let go, and never the reverse."""
