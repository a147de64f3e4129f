"""The running node and the motor side: everything that touches a clock, a port or a broker."""
