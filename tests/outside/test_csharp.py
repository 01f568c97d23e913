"""The C# SDK, with the .NET 8 SDK in DOTNET_ROOT or on the PATH. Its tests are in sdk/csharp/DotNet~/Tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import test_c
from conftest import ROOT

PROJECTS = ROOT / "sdk/csharp/DotNet~"
DOTNET = Path(os.environ.get("DOTNET_ROOT", "")) / "dotnet"
ENV = os.environ | {
    "LD_LIBRARY_PATH": str(test_c.LIBRARIES),
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_NOLOGO": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}

stage = test_c.stage


@pytest.fixture(scope="module")
def program():
    """Builds everything, with warnings as errors, and gives the command of a program."""
    subprocess.run(
        [DOTNET, "build", "--disable-build-servers", "-m:1", "-warnaserror"], cwd=PROJECTS, env=ENV, check=True
    )
    return lambda name: [DOTNET, ROOT / f"target/dotnet/bin/{name}/debug/{name}.dll"]


@pytest.mark.parametrize("scenario", [*test_c.SCENARIOS, "handlers", "lifetimes", "allocations"])
def test_in_csharp(stage, program, scenario):
    stage.perform([*program("Tests"), scenario], env=ENV)


def test_the_battle_example_agrees_with_the_one_in_c(stage, program, tmp_path):
    in_c = test_c.compile_c([test_c.SDK / "examples/battle.c"], tmp_path / "battle")
    stage.battle([program("Battle"), [in_c]], env=ENV)


def test_the_generated_files_are_those_of_the_header():
    subprocess.run([sys.executable, PROJECTS / "generate.py", "--check"], check=True)


def test_the_format():
    command = [DOTNET, "format", "whitespace", "..", "--folder", "--verify-no-changes"]
    subprocess.run(command, cwd=PROJECTS, env=ENV, check=True)
