"""Makes inputs with known answers."""
