import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tools.harness import ROOT
from tools.harness.processes import run


@pytest.mark.parametrize(
    ("image", "repository", "tag"),
    [
        ("registry.example.com/nodecpu:v2", "registry.example.com/nodecpu", "v2"),
        ("registry.example.com:5000/a/nodecpu:v2", "registry.example.com:5000/a/nodecpu", "v2"),
        ("registry.example.com:5000/nodecpu", "registry.example.com:5000/nodecpu", "9.9"),
    ],
)
def test_deploy_installs_the_image_that_it_pushes(image, repository, tag):
    commands = run("make", "--dry-run", "deploy", "BUILDER=docker", "VERSION=9.9", f"IMAGE={image}", cwd=ROOT).stdout
    assert f"--platform linux/amd64,linux/arm64 --tag {repository}:{tag} --push" in commands
    assert f"image.repository={repository},image.tag={tag}" in commands


def test_push_needs_a_registry():
    result = run("make", "push", "BUILDER=absent", cwd=ROOT, check=False)
    assert result.returncode
    assert "IMAGE=" in result.stderr


def pins(name):
    lines = [line for line in (ROOT / "requirements" / name).read_text().splitlines() if line[0].isalnum()]
    return {pin.name: next(iter(pin.specifier)).version for pin in map(Requirement, lines)}


def test_every_dependency_is_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    dev, image = pins("dev.txt"), pins("image.txt")
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert dev[canonicalize_name(wanted.name)] in wanted.specifier, f"{wanted}: run `make lock`"
    needed = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]}
    assert needed - image.keys() == {"matplotlib"}, "run `make lock`"
    assert image.items() <= dev.items()
