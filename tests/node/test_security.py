"""TLS and passwords, against a Mosquitto that demands them."""

import ssl
import subprocess

import msgspec
import pytest

from fusion_gate.login import login
from fusion_node import Gate, InputError
from fusion_node.node.node import settings_hash
from fusion_node.settings import Mqtt, load_setup
from tests.programs import program

PASSWORD = "s3cret/p@ss"
IN_URL = "s3cret%2Fp%40ss"


def certificate(folder, name, signer=None):
    """As in mosquitto-tls(7), the authority has no key usage, which Python 3.13 would refuse by default."""
    command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name}"
    command += f" -keyout {name}.key -out {name}.crt"
    if signer:
        command += f" -CA {signer}.crt -CAkey {signer}.key -addext basicConstraints=CA:FALSE"
        command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *command.split()], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def passwords(tmp_path):
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "passwd", "robot", PASSWORD], check=True)
    return f"allow_anonymous false\npassword_file {tmp_path}/passwd\n"


def test_tls_with_client_certificates_and_a_password_file(bench, passwords, cli):
    folder = bench.folder
    for name, signer in [("ca", None), ("other", None), ("broker", "ca"), ("robot", "ca")]:
        certificate(folder, name, signer)
    tls = f"cafile {folder}/ca.crt\ncertfile {folder}/broker.crt\nkeyfile {folder}/broker.key\nrequire_certificate true"
    url = f"mqtts://127.0.0.1:{bench.mosquitto(passwords + tls).port}"
    (folder / "secret").write_text(PASSWORD + "\n")
    files = {"password_file": "secret", "ca_file": "ca.crt", "cert_file": "robot.crt", "key_file": "robot.key"}
    config = bench.config(url=url, mqtt='username = "robot"\n' + "".join(f'{k} = "{v}"\n' for k, v in files.items()))
    bench.node(config)
    options = {"username": "robot"} | {key: str(folder / name) for key, name in files.items()}
    bench.gate(url=url, **options).opens()
    assert cli("reset", config, "front").returncode == 0

    bench.gate(url=url, **options | {"ca_file": str(folder / "other.crt")}).says("certificate verify failed")
    bench.gate(url=url.replace("127.0.0.1", "localhost"), **options).says("mismatch")
    with pytest.raises(InputError, match=r"robot\.crt with .*other\.key"):
        Gate(url, "robot", ["front"], **options | {"key_file": str(folder / "other.key")})


def test_passwords_from_the_url_or_the_environment_go_no_further(bench, passwords, monkeypatch, cli):
    broker = bench.mosquitto(passwords)
    refused = bench.gate(url=broker.url.replace("//", "//robot:s3cret-wrong@"))
    refused.says("Not authorized")
    assert "s3cret" not in refused.reason

    config = bench.config(url=broker.url.replace("//", f"//robot:{IN_URL}@"))
    node = bench.node(config, "--record", "runs")
    monkeypatch.setenv("FUSION_MQTT_USERNAME", "robot")
    monkeypatch.setenv("FUSION_MQTT_PASSWORD", PASSWORD)
    bench.gate(url=broker.url).opens()
    broker.kill()
    node.logs("no connection")
    node.end()
    from mcap.stream_reader import StreamReader

    files = list((bench.folder / "runs").rglob("*.mcap"))
    recorded = "".join(repr(record) for path in files for record in StreamReader(str(path)).records)
    assert "stop_m" in recorded and "s3cret" not in recorded + node.log + cli("check", config).stdout

    plain = bench.config(url=broker.url, name="plain.toml")
    assert settings_hash(load_setup(plain)) == settings_hash(load_setup(config))
    plain.write_text(plain.read_text().replace("0.5", "0.6"))
    assert settings_hash(load_setup(plain)) != settings_hash(load_setup(config))


@pytest.mark.parametrize(
    "url", ["", "host:1883", "http://u:s3cret@h", "mqtt://u:s3cret/x@h", "mqtt://h:99999", "mqtt://", "mqtt://a..b"]
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="url must look like") as error:
        Gate(url, "robot", ["front"])
    assert "s3cret" not in str(error.value)


def test_the_strict_default_of_later_pythons_is_lifted_and_nothing_else(monkeypatch):
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)
    tls = login(Mqtt(url="mqtts://127.0.0.1")).tls
    assert not tls.verify_flags & ssl.VERIFY_X509_STRICT and tls.check_hostname and tls.verify_mode == ssl.CERT_REQUIRED


def test_certificates_without_tls_are_refused():
    with pytest.raises(msgspec.ValidationError, match="mqtts://"):
        msgspec.convert({"url": "mqtt://h", "ca_file": "ca.crt"}, Mqtt)
