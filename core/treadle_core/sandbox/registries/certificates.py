"""The certificates that a sandbox trusts: the operator's, and one for the proxy if it needs one."""

import os
import ssl
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from .model import PackageSettings

if TYPE_CHECKING:
    import trustme

FILE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO"),
)
_NAMING_A_BUNDLE = (*FILE_VARIABLES, "NPM_CONFIG_CAFILE")


class Certificates:
    def __init__(self, settings: PackageSettings, env: Mapping[str, str]) -> None:
        self._settings = settings
        self._env = env
        self._identities: dict[str, ssl.SSLContext] = {}

    def identity(self, name: str) -> ssl.SSLContext:
        """With which the proxy answers for a mirror. Only this job's sandboxes trust it."""
        if name not in self._identities:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._authority.issue_cert(name).configure_cert(context)
            self._identities[name] = context
        return self._identities[name]

    def write(self, folder: Path) -> dict[str, str]:
        """Returns the variables that name the bundle, so that every client trusts the same."""
        is_answering = any(one.prefix.startswith("https:") for one in self._settings.credentials)
        if not (is_answering or self._settings.certificates):
            return {}
        usual = os.path.realpath(self._env.get("SSL_CERT_FILE") or _system_bundle())
        files = dict.fromkeys([usual, *self._settings.certificates])
        if not is_answering and len(files) == 1:
            return dict.fromkeys(_NAMING_A_BUNDLE, usual)
        parts = [Path(file).read_bytes() for file in files if os.access(file, os.R_OK)]
        parts += [self._authority.cert_pem.bytes()] if is_answering else []
        (bundle := folder / "certificates.pem").write_bytes(b"\n".join(parts))
        variables = dict.fromkeys(_NAMING_A_BUNDLE, str(bundle))
        if is_answering and any(map(self._has_a_credential, self._maven_mirrors)):
            (store := folder / "certificates.p12").write_bytes(_for_java(bundle.read_bytes()))
            options = (self._env.get("MAVEN_OPTS"), f"-Djavax.net.ssl.trustStore={store}")
            variables["MAVEN_OPTS"] = " ".join(filter(None, options))
        return variables

    @property
    def _maven_mirrors(self) -> list[str]:
        return [mirror.url for mirror in self._settings.mirrors if mirror.kind == "maven"]

    def _has_a_credential(self, url: str) -> bool:
        return any(f"{url}/".startswith(one.prefix) for one in self._settings.credentials)

    @cached_property
    def _authority(self) -> "trustme.CA":
        # Imported here, because it is slow and few machines have such a mirror.
        import trustme

        return trustme.CA(organization_name="Treadle", organization_unit_name="One job's proxy")


def _system_bundle() -> str:
    if bundle := ssl.get_default_verify_paths().cafile:
        return bundle
    import certifi

    return certifi.where()


def _for_java(bundle: bytes) -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

    trusted = [
        pkcs12.PKCS12Certificate(one, None) for one in x509.load_pem_x509_certificates(bundle)
    ]
    return pkcs12.serialize_java_truststore(trusted, NoEncryption())
