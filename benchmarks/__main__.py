"""Runs the benchmarks and prints Markdown tables. The machine should be doing nothing else.

To choose a part's rows or sizes, run it alone: `python -m benchmarks.PART --help`.
"""

import argparse
import os
import platform
import subprocess
import sys

PARTS = (
    "http_scoring",
    "policy_cost",
    "knn_search",
    "tree_fit",
    "file_to_model",
    "accuracy",
    "alarms",
    "scale",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}; default: all")
    parts = parser.parse_args().parts or PARTS
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    for part in parts:
        print(f"\n## {part}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=True)


if __name__ == "__main__":
    main()
