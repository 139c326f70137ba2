"""The files that a JavaScript runner's settings have it load before the tests."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator

_SETTINGS = re.compile(r"package\.json|(jest|vitest|vite)\.config\.\w+|\.mocharc\.\w+")
_LOADED = re.compile(
    r"""(?:setupFiles\w*|global(?:Setup|Teardown)|testEnvironment|snapshotSerializers|\brequire)"""
    r"""["']?\s*:\s*(\[[^]]*]|(?:\s*-\s.*)+|.*?[\w/]["',\n])"""
)
_ENDINGS = ("", ".js", ".cjs", ".mjs", ".ts")


def setup_files(files: Collection[str], read: Callable[[str], str | None]) -> Iterator[str]:
    for path in (path for path in files if _SETTINGS.fullmatch(posixpath.basename(path))):
        text = read(path) or ""
        # In a manifest, `require` also names what the package exports.
        text = re.sub(r'(?s)"exports":.*?(?="(jest|mocha)": *\{|\Z)', "", text)
        named = " ".join(_LOADED.findall(text)).replace("<rootDir>", ".")
        for name in re.findall(r"[\w.@/-]+", named):
            place = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            yield from (place + ending for ending in _ENDINGS if place + ending in files)
