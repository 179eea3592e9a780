import ast
from collections import defaultdict

from tools.harness import ROOT


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for part in ("core", "agent", "operator", "cli"):
        modules = sorted((ROOT / part).rglob("*.py"))
        assert modules
        for path in modules:
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ClassDef):
                    places[node.name].append(str(path.relative_to(ROOT)))
    clashes = [f"{name}: {', '.join(paths)}" for name, paths in places.items() if len(paths) > 1]
    assert not clashes, "\n".join(clashes)
