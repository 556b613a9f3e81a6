"""Runs the calls of the Go package readers: a line of JSON in, a line of JSON out."""

import functools
import json
import os
import runpy
import sys
import traceback

import readers


@functools.cache
def functions(script):
    return runpy.run_path(script) if script else vars(readers)


def answer(request):
    try:
        result = functions(request["script"])[request["function"]](*request["args"])
        return json.dumps({"result": result}, allow_nan=False)
    except BaseException:  # noqa: BLE001 - a panic in a Rust reader is no Exception
        return json.dumps({"error": traceback.format_exc()})


def main():
    # What a reader prints must not mix with the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        print(answer(json.loads(line)), file=answers, flush=True)


if __name__ == "__main__":
    main()
