"""`cargo` and the server's programs, as test_docs.py puts them on the PATH: `stand_ins.py PROGRAM ARGUMENTS...`.

Nothing is compiled. Cargo says which targets there are, and each is played by the one that `cargo test` leaves.
`stand_ins.py install FOLDER` puts `cargo` and `tickshard` there.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

BINARIES, CARGO = Path(os.environ["BINARIES"]), os.environ["REAL_CARGO"]
SHORTER = {"load": {"--players": "10", "--seconds": "1"}, "simulate": {"--runs": "1"}}


def program(name, arguments):
    """Becomes a program that is built already, with any load cut short."""
    for flag, value in SHORTER.get(next(iter(arguments), ""), {}).items():
        at = arguments.index(flag) if flag in arguments else len(arguments)
        arguments[at : at + 2] = [flag, value]
    os.execv(BINARIES / name, [Path(name).name, *arguments])


def cargo(arguments):
    if arguments[0] in ("new", "add"):
        os.execv(CARGO, ["cargo", *arguments, "--offline"])
    split = arguments.index("--") if "--" in arguments else len(arguments)
    parser = argparse.ArgumentParser("cargo", allow_abbrev=False)
    parser.add_argument("verb", choices=["build", "run"])
    parser.add_argument("--release", action="store_true")
    for flag in ("-p", "--bin", "--example"):
        parser.add_argument(flag)
    asked = parser.parse_args(arguments[:split])

    workspace = json.loads(subprocess.check_output([CARGO, "metadata", "--no-deps", "--format-version=1", "--offline"]))
    members = workspace["workspace_default_members"]
    packages = [
        package
        for package in workspace["packages"]
        if (package["name"] == asked.p if asked.p else package["id"] in members)
    ]
    if not packages:
        sys.exit(f"error: there is no package {asked.p}")
    targets = [
        (kind, target["name"]) for package in packages for target in package["targets"] for kind in target["kind"]
    ]
    if asked.verb == "build":
        return build(targets, Path("target", "release" if asked.release else "debug"))

    default = next((package["default_run"] for package in packages if package["default_run"]), None)
    kind, name = ("example", asked.example) if asked.example else ("bin", asked.bin or default)
    found = [target[1] for target in targets if target[0] == kind and name in (None, target[1])]
    if len(found) != 1:
        sys.exit(f"error: expected one {kind} to run, and found {found}")
    program(f"examples/{found[0]}" if asked.example else found[0], arguments[split + 1 :])


def build(targets, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for kind, name in targets:
        if kind == "bin" and not (folder / name).exists():
            install(folder, name)
        elif kind == "staticlib" and not (folder / f"lib{name}.a").exists():
            (folder / f"lib{name}.a").symlink_to(BINARIES / f"deps/lib{name}.a")


def install(folder, name):
    (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", __file__, name])} "$@"\n')
    (folder / name).chmod(0o755)


if __name__ == "__main__":
    _, name, *arguments = sys.argv
    if name == "install":
        for name in ("cargo", "tickshard"):
            install(Path(arguments[0]), name)
    elif name == "cargo":
        cargo(arguments)
    else:
        program(name, arguments)
