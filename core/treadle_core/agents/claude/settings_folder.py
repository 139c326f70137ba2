"""The folder from which Claude Code loads the base's guidance, as if it were the user's own.

It is never let near the checkout's, which an earlier tick may have written.
"""

import json
from pathlib import Path

from treadle_core.agents.protocol import AgentRun
from treadle_core.workspace.guidance import EXTENSIONS, Instruction


def lay_out_settings(agent_run: AgentRun, *, with_hooks: bool) -> Path:
    guidance = agent_run.guidance
    files = {f"rules/{n:04}.md": _rule(one) for n, one in enumerate(guidance.instructions)}
    if with_hooks:
        files["settings.json"] = json.dumps({"hooks": guidance.hooks})
    folder = agent_run.settings_folder(files)
    if guidance.extensions:
        for kind in EXTENSIONS:
            (folder / kind).symlink_to(guidance.extensions.resolve() / kind)
    return folder


def _rule(instruction: Instruction) -> str:
    """A rule with paths is loaded once the agent reads such a file."""
    header = f"---\npaths: {json.dumps(instruction.about)}\n---\n" if instruction.about else ""
    source = f"This is `{instruction.path}` of the repository that you work on."
    return f"{header}{source}\n\n{instruction.text}"
