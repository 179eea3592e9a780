"""Where the API server is and who is asking. Both clients start from this: the full one, and the agent's."""
