"""Public packages, fetched with the ordinary clients as the developer has set them up."""

import os
import re
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

UV = find_uv_bin()

_CERTIFICATES = re.compile(r"SSL_CERT_(FILE|DIR)|PIP_CERT|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_\w+")
_FOR_CLIENTS = re.compile(r"PATH|HOME|(PIP|UV|NPM_CONFIG)_\w+")


def certificates():
    return _variables(_CERTIFICATES)


def run(*argv, cwd=None, env=None):
    """What the program printed. Unless `env` is given, it has what a package client needs."""
    env = env or certificates() | _variables(_FOR_CLIENTS)
    done = subprocess.run(
        argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{argv}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def python_source(name, version, folder):
    """Download and unpack a source package. Returns its top folder."""
    pip = (UV, "tool", "run", "--python", sys.executable, "pip")
    run(*pip, "download", "--no-deps", "--no-binary", name, f"{name}=={version}", cwd=folder)
    return _unpack(folder / f"{name}-{version}.tar.gz")


def node_source(name, version, folder):
    run("npm", "pack", f"{name}@{version}", cwd=folder)
    return _unpack(folder / f"{name}-{version}.tgz")


def install_tool(requirement, folder, *options):
    """Install a Python program in an environment of its own. Returns where its commands are."""
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    env = certificates() | _variables(_FOR_CLIENTS) | places
    run(UV, "tool", "install", "--python", sys.executable, *options, requirement, env=env)
    return folder / "bin"


def users_path():
    """PATH as it is in the developer's shell, without this project's environment."""
    own = str(Path(sys.executable).parent)
    return os.pathsep.join(f for f in os.environ["PATH"].split(os.pathsep) if f != own)


def _variables(pattern):
    return {name: os.environ[name] for name in os.environ if pattern.fullmatch(name)}


def _unpack(archive):
    folder = archive.with_name("unpacked")
    folder.mkdir()
    run("tar", "-xzf", archive, "--strip-components=1", "--no-same-owner", cwd=folder)
    return folder
