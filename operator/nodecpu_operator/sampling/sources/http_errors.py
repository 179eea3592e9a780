"""The ways in which an HTTP request fails, in the same words for pods, agents and Prometheus."""

import os

from nodecpu_operator.sampling.sources.reading import SourceError


def timed_out(port: int | None, seconds: float) -> SourceError:
    return SourceError("Timeout", f"did not answer on port {port} within {seconds:.2g} s")


def unreachable(port: int | None, error: OSError) -> SourceError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or str(error)
    return SourceError("Unreachable", f"cannot be reached on port {port}: {cause}")


def incomplete_reply(port: int | None) -> SourceError:
    return SourceError("Malformed", f"gave no complete HTTP reply on port {port}")


def bad_status(status: int) -> SourceError:
    kind = "a redirect, which is not followed" if 300 <= status < 400 else "an error"
    return SourceError("BadStatus", f"answered with {kind} (HTTP {status})")
