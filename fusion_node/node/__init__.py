"""The running node: everything that touches a clock, a port or a broker."""
