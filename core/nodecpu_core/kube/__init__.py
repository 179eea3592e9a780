"""The one full client of the Kubernetes API, and the parts of its objects that nodecpu reads."""
