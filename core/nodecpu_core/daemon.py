"""How both daemons take their settings and log."""

import logging
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict
from pythonjsonlogger.json import JsonFormatter

from nodecpu_core.fatal import give_up


class Address(NamedTuple):
    host: str
    port: int


def parse_address(text: str) -> Address:
    """Split `HOST:PORT`. An empty host means every address, IPv4 and IPv6."""
    parts = urlsplit(f"//{text}")
    if parts.port is None:
        raise ValueError("expected HOST:PORT, such as :8080, 127.0.0.1:8080 or [::1]:8080")
    return Address(parts.hostname or "", parts.port)


def _checked_address(text: str) -> str:
    parse_address(text)
    return text


class DaemonSettings(BaseSettings):
    """Every flag can also be given as a NODECPU_* variable."""

    model_config = SettingsConfigDict(env_prefix="NODECPU_", cli_kebab_case=True, cli_hide_none_type=True)

    listen: Annotated[str, BeforeValidator(_checked_address)] = Field(
        default=":8080", description="HOST:PORT for /metrics, /healthz and /readyz"
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(default="info", description="least level to log")
    log_format: Literal["text", "json"] = Field(default="text", description="how to write each line of the log")

    @property
    def address(self) -> Address:
        return parse_address(self.listen)

    @classmethod
    def from_command_line(cls) -> Self:
        """Read the flags and the environment, and start logging as they say."""
        options: dict[str, Any] = {"_cli_parse_args": True}
        try:
            settings = cls(**options)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            give_up(f"--{name.replace('_', '-')} (or NODECPU_{name.upper()}): {first['msg']}")
        line = "%(asctime)s %(levelname)s %(name)s %(message)s"
        handler = logging.StreamHandler()
        handler.setFormatter(JsonFormatter(line) if settings.log_format == "json" else logging.Formatter(line))
        logging.basicConfig(level=settings.log_level.upper(), handlers=[handler])
        return settings


def missing_crd(plural: str) -> str:
    return f"the cluster has no {plural}.nodecpu.dev CRD: install the Helm chart, or apply manifests/crds"
