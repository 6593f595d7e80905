"""Runs the benchmarks and prints Markdown tables. The machine should be doing nothing else."""

import argparse
import importlib
import os
import platform
import subprocess
import sys

from benchmarks.measure import markdown

AGAINST_PEERS = ("http_scoring", "knn_search", "tree_fit", "file_to_model")
ON_THEIR_OWN = ("accuracy", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of: {', '.join(AGAINST_PEERS + ON_THEIR_OWN)}; default: all"
    )
    parts = parser.parse_args().parts or AGAINST_PEERS + ON_THEIR_OWN
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}\n")
    modules = [importlib.import_module(f"benchmarks.{part}") for part in parts if part not in ON_THEIR_OWN]
    if modules:
        print(markdown(comparison for module in modules for comparison in module.run()), flush=True)
    for part in (part for part in parts if part in ON_THEIR_OWN):
        print(flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=True)


if __name__ == "__main__":
    main()
