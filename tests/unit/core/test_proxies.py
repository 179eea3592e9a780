import os

import pytest

from nodecpu_core.access.api_access import AccessError
from nodecpu_core.access.proxies import proxy_for

PROXY = "http://proxy.example:3128"


@pytest.fixture(autouse=True)
def only_https_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", PROXY)


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("api.example", "", False),
        ("api.example", "*", True),
        ("api.example", "other, API.example", True),
        ("api.example", "example", True),
        ("api.example", ".example", True),
        ("api.example", "*.example", True),
        ("api.example", ".api.example", False),
        ("api.example", "pi.example", False),
        ("api.example", "api.example:443", True),
        ("api.example:6443", "api.example:443", False),
        ("10.96.0.1", "10.96.0.0/12", True),
        ("10.96.0.1", "10.96.0.1:443", True),
        ("10.96.0.1", "10.0.0.0/12,0.1,10.96.0.1:80,fd00::/8", False),
        ("[fd00::1]", "fd00::/8", True),
        ("[fd00::1]", "fd00:0::1", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("[fd00::1]:6443", "[fd00::1]:443", False),
        ("localhost:6443", "", True),
        ("127.0.0.2", "", True),
        ("[::1]", "", True),
    ],
)
def test_no_proxy(monkeypatch, server, no_proxy, direct):
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_for(f"https://{server}") == (None if direct else PROXY)


def test_each_scheme_has_its_own_variable():
    assert proxy_for("http://api.example") is None


def test_a_kubeconfigs_proxy_outranks_the_environment(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    assert proxy_for("https://localhost", "own.example:8080") == "http://own.example:8080"


@pytest.mark.parametrize("proxy", ["socks5://me:secret@host:1080", "http://me:secret@host:port", "http://", "http://["])
def test_an_unusable_proxy_is_named_without_its_password(monkeypatch, proxy):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    with pytest.raises(AccessError, match="HTTPS_PROXY must be") as refusal:
        proxy_for("https://api.example")
    assert "secret" not in str(refusal.value)
