"""The package's shape, beyond the layers that `lint-imports` holds."""

import ast
import graphlib
from collections import Counter

from command_line import ROOT

TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
    for path in ROOT.glob("neyman_cli/**/*.py")
}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from TREES.keys() & {node.module, *(f"{node.module}.{each.name}" for each in node.names)}


def test_no_module_imports_itself_by_way_of_others():
    order = graphlib.TopologicalSorter({name: set(imported(tree)) for name, tree in TREES.items()}).static_order()
    assert set(order) == set(TREES)


def test_no_class_name_is_used_twice():
    names = Counter(node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []


def test_a_folders_first_file_holds_only_its_docstring():
    folders = {name: tree for name, tree in TREES.items() if name.endswith(".__init__") and name.count(".") > 1}
    assert [name for name, tree in folders.items() if len(tree.body) != 1] == []
