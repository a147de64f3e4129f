"""What every form of Dempster's rule here shares.

The rule divides by the sum of the surviving masses, never by 1 - K, which loses its digits near total conflict.
"""

from fusion_node.support.errors import InputError

# Below this sum of surviving masses, float products may have underflowed, so the work is redone in fractions.
SAFE_TOTAL = 1e-200


class TotalConflictError(InputError):
    """The sources rule each other out, so Dempster's rule has no result."""

    def __init__(self, message: str = "total conflict: each source rules out all that the other allows") -> None:
        super().__init__(message)
