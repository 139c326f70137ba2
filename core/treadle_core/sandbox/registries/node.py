"""Reads npm's settings, which pnpm, yarn and bun share."""

import base64
import os
import re
import shutil
from pathlib import Path

from .collector import Collector, UnreadableSettings

_SETTING = re.compile(r"""(?m)^[ \t]*([^\s#;=][^=\n]*?)[ \t]*=[ \t]*(".*"|'.*'|[^\s#;]*)""")
_VARIABLE = re.compile(r"\$\{([^${}?]+)\??\}")
_LOGIN_KEY = re.compile(r"(//.+?)/?:(_authToken|_auth|username|_password)")
_OTHERS = (
    *("strict-ssl", "replace-registry-host", "omit-lockfile-registry-resolved", "nodedir"),
    *("legacy-peer-deps", "ignore-scripts", "before", "min-release-age", "minimum-release-age"),
    *("audit", "fund", "update-notifier"),
)


def read_node(found: Collector) -> None:
    given = _settings(found)
    kept = {key: given[key] for key in _OTHERS if key in given}
    for key, url in given.items():
        if url and (key == "registry" or (key.startswith("@") and key.endswith(":registry"))):
            kept[key] = found.add_mirror("npm", url)
    if registry := kept.get("registry"):
        for name in ("YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"):
            found.env[name] = registry.removesuffix("/")
        if login := _authorization(found, given, ""):
            found.add_credential(registry, login)
    else:
        found.defaults.append("npm")
    _add_logins(found, given)
    found.trust(given.get("cafile"))
    if given.get("strict-ssl") == "false":
        found.exempt(*(mirror.url for mirror in found.mirrors if mirror.kind == "npm"))
    for scheme, key in (("http", "proxy"), ("https", "https-proxy"), ("https", "proxy")):
        if "://" in given.get(key, "") and "all" not in found.proxies:
            found.proxies.setdefault(scheme, given[key])
    if kept:
        found.files[".npmrc"] = "".join(f"{key}={value}\n" for key, value in kept.items())


def _settings(found: Collector) -> dict[str, str]:
    variables = {
        key if (key := name[11:]).startswith("//") else _key_of(key): value
        for name, value in found.environ.items()
        if name.lower().startswith("npm_config_")
    }
    files: list[Path | str] = ["/etc/npmrc"]
    if node := shutil.which("node", path=found.environ.get("PATH")):
        files.append(Path(os.path.realpath(node)).parent.parent / "etc/npmrc")
    files += [variables.get("globalconfig", ""), variables.get("userconfig", found.home / ".npmrc")]
    given = {}
    for file in files:
        for key, value in found.load(file, _SETTING.findall) or ():
            expanded = _VARIABLE.sub(lambda name: found.environ.get(name[1], ""), value)
            given[key] = expanded.strip("\"'")
    return given | variables


def _key_of(name: str) -> str:
    return name[:1].lower() + name[1:].lower().replace("_", "-")


def _add_logins(found: Collector, given: dict[str, str]) -> None:
    """Each names a registry, which the project's own .npmrc may be the one to choose."""
    schemes = {parts[2]: parts[:1] for parts in (one.url.split("/") for one in found.mirrors)}
    for key in given:
        if named := _LOGIN_KEY.fullmatch(key):
            host = named[1].split("/")[2]
            # The key has no scheme, and a port of its own may be either kind.
            unknown = ["https:", "http:"] if re.search(r":(?!443$)\d+$", host) else ["https:"]
            login = _authorization(found, given, key.removesuffix(named[2]))
            for scheme in schemes.get(host, unknown) if login else ():
                found.add_mirror("npm", scheme + named[1], login)


def _authorization(found: Collector, given: dict[str, str], start: str) -> str | None:
    if token := given.get(f"{start}_authToken"):
        return f"Bearer {token}"
    if encoded := given.get(f"{start}_auth"):
        return f"Basic {encoded}"
    if not (password := given.get(f"{start}_password")):
        return None
    try:
        return found.basic(given.get(f"{start}username", ""), base64.b64decode(password).decode())
    except ValueError:
        raise UnreadableSettings(f"npm's setting {start}_password is not in base64.") from None
