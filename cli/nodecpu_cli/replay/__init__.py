"""`nodecpu replay`: the operator's detector, run over a recording."""
