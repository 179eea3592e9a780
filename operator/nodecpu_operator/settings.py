"""The operator's flags."""

import re
from pathlib import Path
from typing import Annotated

from durationpy import from_str
from pydantic import AfterValidator, Field, FilePath, HttpUrl
from pydantic_settings import SettingsConfigDict

from nodecpu_core.daemon import DaemonSettings
from nodecpu_core.monitor import MetricLabel


def _checked_window(text: str) -> str:
    if not (re.fullmatch("([0-9]{1,4}[hms])+", text) and 1 <= from_str(text).total_seconds() <= 3600):
        raise ValueError("must be a duration from 1s to 1h, such as 60s or 5m")
    return text


class Settings(DaemonSettings):
    """Turns NodeCpuProfiles into node labels, and flags pods that are slow because of their node.

    Every flag can also be given as a NODECPU_* variable.
    """

    model_config = SettingsConfigDict(cli_prog_name="nodecpu-operator")

    namespace: str = Field(pattern="^[a-z0-9-]+$", description="the namespace of the Lease and the agent pods")
    window: Annotated[str, AfterValidator(_checked_window)] = Field(
        default="60s", description="how often each node's agent is asked, from 1s to 1h"
    )
    prometheus_url: HttpUrl | None = Field(default=None, description="for monitors with `source: Prometheus`")
    prometheus_token_file: Path | None = Field(default=None, description="holds a bearer token for it")
    prometheus_username: str | None = Field(default=None, description="for basic authentication")
    prometheus_password_file: Path | None = Field(default=None, description="holds that user's password")
    prometheus_ca_file: FilePath | None = Field(default=None, description="holds the CA that signed its certificate")
    prometheus_namespace_label: MetricLabel = Field(
        default="namespace", description="the label in which it records a series' namespace"
    )

    @property
    def window_seconds(self) -> int:
        return round(from_str(self.window).total_seconds())
