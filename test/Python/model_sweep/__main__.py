"""Compares "attn" with "eager" on every model type, and fails on a difference or a late error."""

import argparse
import collections
import gc
import json
import multiprocessing
import resource
import sys
import time
import warnings
from pathlib import Path

import torch
import transformers

from model_sweep import compare

SECONDS, BYTES = 90, 16 << 30


def run_alone(model_type):
    """In a process of its own, so that a model that is too large or slow stops no other."""

    def work(pipe):
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
        resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
        start = time.process_time()
        report = compare.check(model_type)
        pipe.send(report | {"seconds": round(time.process_time() - start, 1)})

    ours, theirs = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=work, args=[theirs])
    process.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        process.join()
        return {"verdict": "FAILS", "why": f"its process ended with status {process.exitcode}"}
    finally:
        process.join()


def summarize(reports):
    matches = [x for x in reports if "match" in x["verdict"]]
    for verdict, count in collections.Counter(x["verdict"] for x in reports).most_common():
        print(f"{count:5} {verdict}")
    print(f"{sum(x['kernel_calls'] > 0 for x in matches):5} of the matches call attn's kernels")
    print(f"{sum(bool(x['unreached']) for x in matches):5} of them have a layer that did not run")
    print(f"{sum(bool(x['noisy']) for x in matches):5} match only to within eager's own rounding")
    inside = {name for x in matches for name in x["inside"]}
    parts = sum(x["verdict"] == "not run" and x["type"] in inside for x in reports)
    print(f"{parts:5} of those not run by themselves ran as part of a type that matches")
    print("Scenarios that were compared, and that eager could not run:")
    compared = collections.Counter(name for x in matches for name in x["compared"])
    left_out = collections.Counter(name for x in matches for name in x["not_run"])
    for name, count in compared.items():
        if ":" not in name:
            print(f"{count:5} {left_out[name]:4} {name}")


def main():
    parser = argparse.ArgumentParser(prog="model_sweep", description=__doc__)
    parser.add_argument("types", nargs="*", default=sorted(transformers.CONFIG_MAPPING.keys()))
    parser.add_argument("--log", type=Path, help="add reports to this file, and skip those in it")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    torch.set_num_threads(1)
    # What every type needs is imported and compiled once, before the forks.
    compare.check("llama")
    gc.freeze()

    reports = {}
    if arguments.log and arguments.log.exists():
        reports = {x["type"]: x for x in map(json.loads, arguments.log.read_text().splitlines())}
    for name in arguments.types:
        if name not in reports:
            reports[name] = {"type": name, **run_alone(name)}
            if arguments.log:
                with arguments.log.open("a") as log:
                    print(json.dumps(reports[name]), file=log)
        print(f"{name}: {reports[name]['verdict']}: {reports[name]['why']}", flush=True)
    gc.unfreeze()
    summarize([reports[name] for name in arguments.types])
    return any(reports[name]["verdict"] == "FAILS" for name in arguments.types)


if __name__ == "__main__":
    sys.exit(main())
