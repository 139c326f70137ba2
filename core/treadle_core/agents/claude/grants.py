"""What a project allows Claude Code beyond its files and its shell."""

from treadle_core.frozen import Frozen


class ClaudeGrants(Frozen):
    web: bool = True
    repo_hooks: bool = False
    repo_mcp: bool = False
