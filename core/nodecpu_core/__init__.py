"""The resources, reports and names that the agent, the operator and the command line share."""
