"""The `nodecpu` command, also installed as `kubectl nodecpu`."""
