import ast
import sys
from pathlib import Path

import app.core


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_the_core_needs_only_the_standard_library():
    modules = {
        module for file in Path(app.core.__file__).parent.rglob("*.py") for module in imported_by(file)
    }
    outside = {module for module in modules if module.partition(".")[0] not in sys.stdlib_module_names}
    assert {module for module in outside if not module.startswith("app.core")} == {"app.errors"}
