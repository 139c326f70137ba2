"""How far a loop's programs are confined."""

from typing import Literal

# From the tightest to the loosest: namespaces, Landlock alone, and nothing.
SandboxLevel = Literal["full", "files", "off"]
