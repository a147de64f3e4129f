"""Holds keep a STOP after an object's echoes end, since it may still be there. They never cause a GO."""
