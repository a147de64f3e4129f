"""Imports run one way, every library is declared, and the quick paths stay light."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# A part may import only from the lines above its own. docs/architecture.md shows the same order.
LAYERS = [
    {"fusion_gate"},
    {"fusion_drivers", "support", "messages"},
    {"tables"},
    {"evidence", "belief"},
    {"settings"},
    {"detectors"},
    {"core", "probing", "fusion_simulators"},
    {"loop"},
    {"logs", "analysis"},
    {"node"},
    {"calibration", "simulation"},
    {"cli"},
    {"__init__", "__main__"},
]
LAYER_OF = {part: number for number, layer in enumerate(LAYERS) for part in layer}


def part_of(module):
    package, _, rest = module.partition(".")
    return rest.partition(".")[0] if package == "fusion_node" else package


def imports():
    """Every import in the product, as (the importing part, the dotted name, the place)."""
    for folder, package in [
        (".", "fusion_node"),
        ("gate", "fusion_gate"),
        ("drivers", "fusion_drivers"),
        ("simulators", "fusion_simulators"),
    ]:
        for path in (ROOT / folder / package).rglob("*.py"):
            part = part_of(".".join(path.relative_to(ROOT / folder).with_suffix("").parts))
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    for alias in node.names:
                        yield part, prefix + alias.name, f"{path.relative_to(ROOT)}:{node.lineno}"


def test_imports_run_one_way():
    for part, name, place in imports():
        if name.startswith("fusion_") and part_of(name) != part:
            assert LAYER_OF[part_of(name)] < LAYER_OF[part], f"{place} imports {name}"


def test_the_core_has_no_clock_and_no_io():
    outside = {"asyncio", "datetime", "logging", "os", "serial", "socket", "threading", "time"}
    assert not [place for part, name, place in imports() if part == "core" and part_of(name) in outside]


def test_declared_libraries_are_the_imported_ones():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = set(map(plain, project["dependencies"] + extras["ros"] + extras["dask"]))
    modules = {name.partition(".")[0] for _, name, _ in imports() if not name.startswith("fusion_")}
    providers = packages_distributions()
    imported = {plain(providers.get(module, [module])[0]) for module in modules - sys.stdlib_module_names - {"tomli"}}
    assert imported | {"plotly"} == declared  # of plotly, pages use only the script


@pytest.mark.parametrize(
    ("code", "too_heavy"),
    [
        ("sys.argv[1:] = ['--help']; main()", {"asyncio", "msgspec", "numpy", "pydantic", "rich"}),
        ("sys.argv[1:] = ['probe']; main()", {"numpy", "pydantic"}),
        ("from fusion_node import Gate", {"amqtt", "numpy"}),
        ("import fusion_drivers", {"asyncio", "numpy", "serial"}),
    ],
)
def test_quick_paths_load_nothing_heavy(code, too_heavy):
    command = [sys.executable, "-X", "importtime", "-c", f"import sys; from fusion_node.cli import main; {code}"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"(?m)\| +(\w+)$", result.stderr))
    assert "typer" in loaded and not loaded & too_heavy
