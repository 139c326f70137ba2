"""The loop runner that Treadle is compared with, in an environment of its own."""

import subprocess

import yaml

from tests.harness.downloads import install_tool

VERSION = "0.3.0"
NAME = f"ralphify {VERSION}"


def install(folder):
    # Treadle's modules are compiled by the time that it is measured, so these must be too.
    return install_tool(f"ralphify=={VERSION}", folder, "--compile-bytecode") / "ralph"


def write_loop(folder, agent, commands=()):
    """`commands` run before each iteration, and their output joins the prompt."""
    named = [{"name": f"step{number}", "run": run} for number, run in enumerate(commands)]
    header = yaml.safe_dump({"agent": agent, "commands": named, "credit": False})
    outputs = "".join(f"{{{{ commands.{command['name']} }}}}\n" for command in named)
    folder.mkdir()
    (folder / "RALPH.md").write_text(f"---\n{header}---\nKeep working.\n{outputs}")
    return folder


def start(program, loop, *options, cwd, env):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen([program, "run", loop, *options], cwd=cwd, env=env, **quiet)
