"""How a daemon ends when it cannot work."""

import sys
from typing import NoReturn


def give_up(message: str) -> NoReturn:
    """End the daemon with one line."""
    sys.exit(f"error: {message}")
