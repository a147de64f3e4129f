"""A robot in a plane: what its sensors see and have seen, as points, and how fast it may drive among them."""
