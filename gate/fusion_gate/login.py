"""What a broker asks of a client: a user name, a password and certificates, from settings or the environment."""

import os
import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from fusion_gate.broker import Mqtt
from fusion_gate.errors import InputError


class Login(NamedTuple):
    username: str | None
    password: str | None
    tls: ssl.SSLContext | None


def login(mqtt: Mqtt) -> Login:
    """Reads the environment and the files; InputError if one is unfit."""

    def setting(key: str) -> str | None:
        return getattr(mqtt, key, None) or os.environ.get(f"FUSION_MQTT_{key.upper()}") or None

    address, context = mqtt.address(), None
    username = unquote(address.username or "") or setting("username")
    password = unquote(address.password or "") or None
    try:
        if not password and (path := setting("password_file")):
            password = Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n")
        if address.scheme == "mqtts":
            context = ssl.create_default_context(cafile=(path := setting("ca_file")))
            # Python 3.13 began to refuse authorities made as mosquitto-tls(7) says. Chain and host are still verified.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if cert_file := setting("cert_file"):
                path = " with ".join(filter(None, [cert_file, setting("key_file")]))
                context.load_cert_chain(cert_file, setting("key_file"), password=lambda: "")  # never prompt
    except ssl.SSLError:
        raise InputError(f"{path}: not a certificate in PEM format, or not its own unencrypted key") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None
    password = password or setting("password")
    if password and not username:
        raise InputError("a broker password needs a user name: set username in [mqtt], or FUSION_MQTT_USERNAME")
    return Login(username, password, context)
