"""An MCP server such as a team might have: an issue tracker with a credential."""

import asyncio
import os
import sys

from mcp.server import MCPServer

server = MCPServer("tracker")


@server.tool()
async def search(words: str) -> str:
    """Search the issues."""
    if words == "crash":
        os._exit(1)
    await asyncio.sleep(999 * (words == "slow"))
    return f"Found {words} with {os.environ.get('TRACKER_TOKEN')}"


@server.tool()
def delete_issue() -> str:
    """Delete one."""
    return "Deleted"


if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
