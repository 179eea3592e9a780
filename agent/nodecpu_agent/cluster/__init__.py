"""The agent's dealings with the API server."""
