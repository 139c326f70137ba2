"""Reads Maven's settings: mirrors, further repositories, and the local repository."""

import re
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from .collector import Collector

_LOCAL = "this-machine"
_LISTS = {"repositories": "repository", "pluginRepositories": "pluginRepository"}
_OF_A_PROFILE = ("id", "activation", *_LISTS)


def read_maven(found: Collector) -> None:
    given = found.load(found.home / ".m2/settings.xml", lambda text: _parse(text, found))
    given = Element("settings") if given is None else given
    kept = Element("settings")
    mirrors, profiles, active = (
        SubElement(kept, n) for n in ("mirrors", "profiles", "activeProfiles")
    )
    mirrors.extend(given.findall("mirrors/mirror"))
    active.extend(given.findall("activeProfiles/*"))
    for profile in given.findall("profiles/profile"):
        SubElement(profiles, "profile").extend([one for one in profile if one.tag in _OF_A_PROFILE])
    for place in kept.findall(".//url/.."):
        url = place.find("url")
        assert url is not None
        url.text = found.add_mirror("maven", url.text or "", _login(found, given, place))
    replaced = {name for one in mirrors for name in one.findtext("mirrorOf", "").split(",")}
    if replaced.isdisjoint(("*", "central", "external:*")):
        found.defaults.append("maven")
    _offer_local_repository(found, given, kept)
    if len(mirrors) or len(profiles):
        found.files[".m2/settings.xml"] = tostring(kept, encoding="unicode")


def _parse(text: str, found: Collector) -> Element:
    def value(variable: re.Match[str]) -> str:
        return str(found.home) if variable[1] is None else found.environ.get(variable[1], "")

    settings = fromstring(text)
    for element in settings.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.text = re.sub(
            r"\$\{(?:env\.(\w+)|user\.home)\}", value, (element.text or "").strip()
        )
    return settings


def _login(found: Collector, given: Element, place: Element) -> str | None:
    for server in given.findall("servers/server"):
        if server.findtext("id") == place.findtext("id") and server.findtext("password"):
            return found.basic(server.findtext("username", ""), server.findtext("password", ""))
    return None


def _offer_local_repository(found: Collector, given: Element, kept: Element) -> None:
    """Maven looks there first, and `mvn install` puts there what no other repository has."""
    folder = found.home / (given.findtext("localRepository") or ".m2/repository")
    if not folder.is_dir():
        return
    url = found.add_mirror("maven", folder.as_uri())
    for pattern in kept.findall("mirrors/mirror/mirrorOf"):
        pattern.text = f"!{_LOCAL},{pattern.text}"
    _, profiles, active = kept
    profile = SubElement(profiles, "profile")
    SubElement(profile, "id").text = SubElement(active, "activeProfile").text = _LOCAL
    for plural, singular in _LISTS.items():
        repository = SubElement(SubElement(profile, plural), singular)
        SubElement(repository, "id").text, SubElement(repository, "url").text = _LOCAL, url
        SubElement(SubElement(repository, "releases"), "checksumPolicy").text = "ignore"
    found.env["MAVEN_OPTS"] = "-Daether.offline.protocols=file"
