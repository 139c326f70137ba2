"""The front end for other agents: the shared commands as MCP tools."""
