"""Keeps libraries from loading parts that the agent never uses. Their memory would be spent on every node."""

import importlib.util
import sys
import warnings


def skip_unused_imports() -> None:
    """Call this before anything imports the Kubernetes client, and only in the agent's own process."""
    # The package's __init__ only imports every subpackage, the WebSocket client among them.
    if spec := importlib.util.find_spec("kubernetes"):
        sys.modules.setdefault("kubernetes", importlib.util.module_from_spec(spec))
    # The client imports requests for OIDC logins, and requests does without its guesser of text encodings.
    sys.modules.setdefault("charset_normalizer", None)  # type: ignore[arg-type]
    warnings.filterwarnings("ignore", message="Unable to find acceptable character detection")
