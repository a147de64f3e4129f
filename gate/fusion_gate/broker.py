"""The [mqtt] table: where the broker is, and how to log in. No error repeats the URL, which may hold a password."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import SplitResult, urlsplit

import msgspec
from msgspec.structs import asdict

from fusion_gate.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
FILES = ("password_file", "ca_file", "cert_file", "key_file")


class Mqtt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    url: str | None = None  # left out: an embedded broker, on loopback only
    embedded_port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 1883  # 0: any free port

    # Each of these five may come from the environment instead, as FUSION_MQTT_USERNAME and so on.
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None  # left out: the system's certificate authorities
    cert_file: str | None = None
    key_file: str | None = None

    stop_topic: str | None = None  # also publish a plain `true` (stop) or `false` here
    stop_zones: tuple[str, ...] = ()  # the zones behind it; left out: all

    def __post_init__(self) -> None:
        if self.address().scheme != "mqtts" and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("ca_file, cert_file and key_file need a url that starts with mqtts://")
        if self.stop_topic is not None:
            check_topic(self.stop_topic)
        elif self.stop_zones:
            raise ValueError("stop_zones needs a stop_topic")

    def __repr__(self) -> str:
        return f"Mqtt({self.shown_url()!r})"

    def address(self) -> SplitResult:
        """The broker's URL in parts."""
        try:
            parts = urlsplit(f"mqtt://127.0.0.1:{self.embedded_port}" if self.url is None else self.url.strip())
            whole = parts.scheme in PORTS and not (parts.path.strip("/") or parts.query or parts.fragment)
            if whole and (parts.hostname or "").encode("idna") and (parts.port != 0 or self.url is None):
                return parts
        except ValueError:
            pass
        raise ValueError("url must look like mqtt://HOST, mqtt://HOST:PORT or, for TLS, mqtts://HOST:PORT")

    def shown_url(self) -> str:
        """The broker's URL without user name and password."""
        parts = self.address()
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def public(self) -> "Mqtt":
        """These settings without secrets, fit to be logged, recorded or hashed."""
        return msgspec.structs.replace(self, url=self.url and self.shown_url(), username=None)

    def resolve(self, folder: Path) -> "Mqtt":
        """These settings with their files named relative to `folder`."""
        files: dict[str, Any] = {
            key: str(folder / Path(name).expanduser()) for key in FILES if (name := getattr(self, key))
        }
        return msgspec.structs.replace(self, **files)


def check_topic(topic: str) -> None:
    if not re.fullmatch(r"[^+#\x00-\x1f\x7f-\x9f]{1,1000}", topic):
        raise ValueError(f"{topic!r} must name one MQTT topic: up to 1000 characters, without the wildcards + and #")


def as_settings(broker: Mqtt | str | None, **options: Any) -> Mqtt:
    """Settings for a broker given by URL. None stands for a node's embedded broker."""
    try:
        return broker if isinstance(broker, Mqtt) else Mqtt(url=broker, **options)
    except ValueError as error:
        raise InputError(str(error)) from None


def with_url(mqtt: Mqtt, url: str | None) -> Mqtt:
    """The same settings for the broker at `url`, if there is one."""
    return as_settings(url, **{key: value for key, value in asdict(mqtt).items() if key != "url"}) if url else mqtt
