"""The table of docs/results.md for `model.spelling`: each language without it, and with it.

python benchmarks/spelling.py
python benchmarks/spelling.py finnish --presets guided --seeds 1 --mirror

Finished runs under --runs are read, not made again.
"""

import argparse
import json
import logging
import lzma
import re
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, mean

import cgilightning

COLUMNS = {
    "V-measure": lambda runs: f"{mean(run['tag_v_measure'] for run in runs):.3f}",
    "Held out": lambda runs: f"{mean(run['test']['tag_v_measure'] for run in runs):.3f}",
    "Attachment": lambda runs: f"{mean(run['directed_attachment'] for run in runs):.3f}",
    "Perplexity": lambda runs: f"{geometric_mean(run['test']['perplexity'] for run in runs):,.0f}",
    "CPU seconds": lambda runs: f"{mean(run['cpu_seconds'] for run in runs):.1f}",
}


def mirrored(treebank: Path, path: Path) -> Path:
    """Each word spelled backwards, so that its suffixes become prefixes."""
    text = lzma.decompress(treebank.read_bytes()).decode()
    path.write_bytes(re.sub(r"(?m)^(\d+\t)([^\t]+)", lambda m: m[1] + m[2][::-1], text).encode())
    return path


def measure(preset: str, settings: dict[str, object], out: Path) -> dict:
    if not (record := out.with_suffix(".json")).exists():
        common = {"data.hold_out": 0.1, "threads": 1, "wandb.mode": "disabled"}
        common["language_model.members"] = 0
        started = time.process_time()
        metrics = cgilightning.train(preset, settings | common, out=out).metrics
        record.write_text(json.dumps(metrics | {"cpu_seconds": time.process_time() - started}))
    return json.loads(record.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=["turkish", "finnish", "basque"])
    parser.add_argument("--presets", nargs="+", default=["guided", "paper-fast"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--mirror", action="store_true", help="spell every word backwards")
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--runs", type=Path, default=Path("runs/spelling"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    arguments.runs.mkdir(parents=True, exist_ok=True)
    print("| | Preset |", " | ".join(COLUMNS), "|")
    for preset in arguments.presets:
        for name in arguments.names:
            path = arguments.corpora / f"ud/{name}.conllu.xz"
            if name == arguments.names[0]:
                with tempfile.TemporaryDirectory() as folder:  # loads the kernels, untimed
                    measure(preset, {"data.train": path, "data.sample": 50}, Path(folder, "run"))
            if arguments.mirror:
                name += "-mirrored"
                path = mirrored(path, arguments.runs / f"{name}.conllu")
            both = [
                [
                    measure(
                        preset,
                        {"data.train": path, "model.spelling": spelling, "seed": seed},
                        arguments.runs / f"{name}-{preset}-{spelling}-{seed}",
                    )
                    for seed in range(arguments.seeds)
                ]
                for spelling in (False, True)
            ]
            cells = (" → ".join(map(column, both)) for column in COLUMNS.values())
            print(f"| {name.capitalize()} | `{preset}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
