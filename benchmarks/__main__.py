"""Run the benchmarks one after another, each in its own process, and print one Markdown document."""

import argparse
import ast
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(__file__).parent


def benchmarks():
    """Name to source file, for each module that has a main block and each package that has a `__main__`."""
    modules = {path.stem: path for path in FOLDER.glob("[!_]*.py") if "__main__" in path.read_text(encoding="utf-8")}
    packages = {path.parent.name: path for path in FOLDER.glob("*/__main__.py")}
    return dict(sorted((modules | packages).items()))


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"(?m)^(?:model name|Model)\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    libraries = ", ".join(f"{name} {version(name)}" for name in ("fusion-node", "numpy", "numba"))
    return (
        f"{model[1] if model else 'Unnamed processor'} ({platform.machine()}), {os.cpu_count()} cores, "
        f"{memory_gb:.0f} GiB, {platform.system()}, load {os.getloadavg()[0]:.1f} at the start. "
        f"Python {platform.python_version()}, {libraries}."
    )


def main():
    known = benchmarks()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--quick", action="store_true", help="small inputs: shows that they work, not how fast")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"unknown benchmark {unknown[0]!r}; choose from {', '.join(known)}")

    print(f"# Benchmarks\n\n{hardware()}")
    failed = []
    for name in options.names or known:
        summary = (ast.get_docstring(ast.parse(known[name].read_text(encoding="utf-8"))) or "").partition("\n\n")[0]
        arguments = ["-m", f"benchmarks.{name}", *["--quick"] * options.quick]
        print(f"\n## {name.capitalize()}\n\n{summary}\n\n`python {' '.join(arguments)}`\n", flush=True)
        command = [sys.executable, "-u", *arguments]
        with subprocess.Popen(command, cwd=FOLDER.parent, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout:
                print(re.sub("^#{1,3} ", "### ", line), end="", flush=True)
        if process.returncode:
            print(f"\n**Failed with status {process.returncode}.**")
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
