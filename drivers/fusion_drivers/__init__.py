"""Range sensors' bytes, turned into readings and back.

Codecs do no I/O. `fusion_drivers.port.SerialLink` joins them to a port, and only it needs pyserial and asyncio.
"""

from fusion_drivers.codec import Codec, Scanner
from fusion_drivers.framing import FrameCodec, LineCodec
from fusion_drivers.reading import METRES_PER, Reading
from fusion_drivers.registry import make_codec, protocols
from fusion_drivers.scan import Scan

__all__ = ["METRES_PER", "Codec", "FrameCodec", "LineCodec", "Reading", "Scan", "Scanner", "make_codec", "protocols"]
