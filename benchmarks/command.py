"""Times `polytomy fit` from start to exit, scores its models, and prints both as Markdown.

    python benchmarks/command.py --data DIR [letter] [banking77] [covertype]

covertype takes several minutes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

OPTIONS = {
    "letter": ["", "--no-tune"],
    "banking77": ["", "--no-tune"],
    "covertype": ["", "--learner logistic --no-tune"],
}


def polytomy(folder, words):
    command = [sys.executable, "-m", "polytomy", *words.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


def measure(name, data, folder):
    table = pd.read_parquet(Path(data) / f"{name}.parquet")
    for split, rows in table.groupby("split"):
        rows.drop(columns="split").to_parquet(f"{folder}/{split}", index=False)
    table.drop(columns="split").sample(8000, random_state=0).to_parquet(f"{folder}/few")
    for options in OPTIONS[name]:
        polytomy(folder, f"fit few -o model {options}")  # which compiles
        start = time.perf_counter()
        notes = polytomy(folder, f"fit train -o model {options}").stderr.splitlines()
        seconds = time.perf_counter() - start
        accuracy = json.loads(polytomy(folder, "evaluate model test --json").stdout)["accuracy"]
        choice = "; ".join(line for line in notes if line.startswith(("tuned", "chose")))
        print(f"| {name} | {options} | {seconds:.3g} | {accuracy:.4f} | {choice} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    print("| Data | Options | Fit (s) | Test accuracy | Choice |\n|---|---|---|---|---|")
    for name in arguments.names or OPTIONS:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, arguments.data, folder)


if __name__ == "__main__":
    main()
