"""The C# SDK, with the .NET 8 SDK in DOTNET_ROOT or on the PATH. Its tests are in sdk/csharp/DotNet~/Tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BINARIES, ROOT, free_port, is_listening, wait_for
from native import LIBRARIES, SCENARIOS, SDK, VALGRIND, compile_c

PROJECTS = ROOT / "sdk/csharp/DotNet~"
DOTNET = Path(os.environ.get("DOTNET_ROOT", "")) / "dotnet"
ENV = os.environ | {
    "LD_LIBRARY_PATH": str(LIBRARIES),
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_NOLOGO": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


@pytest.fixture(scope="module")
def program():
    """Builds everything, with warnings as errors, and gives the command of a program."""
    subprocess.run(
        [DOTNET, "build", "--disable-build-servers", "-m:1", "-warnaserror"], cwd=PROJECTS, env=ENV, check=True
    )
    return lambda name: [DOTNET, ROOT / f"target/dotnet/bin/{name}/debug/{name}.dll"]


@pytest.mark.parametrize("scenario", [*SCENARIOS, "handlers", "lifetimes", "allocations", "field_allocations"])
def test_in_csharp(stage, program, scenario):
    stage.perform([*program("Tests"), scenario], env=ENV)


def test_one_battle_of_rust_c_csharp_and_a_browser_outlives_a_crash(stage, program, browser, run, tmp_path):
    typescript, port = ROOT / "sdk/typescript", free_port()
    bundle = ["examples/battle.ts", "--bundle", "--format=esm", f"--outfile={tmp_path}/page/battle.js"]
    subprocess.run([typescript / "node_modules/.bin/esbuild", *bundle], cwd=typescript, check=True)
    run([sys.executable, "-m", "http.server", str(port), "--bind=127.0.0.1", "--directory=page"])
    wait_for(lambda: is_listening(port))
    page = browser.new_page()
    page.goto(f"http://127.0.0.1:{port}")

    def in_browser(token):
        return page.evaluate("token => import('./battle.js').then(it => it.battle(token))", token)

    in_c = compile_c([SDK / "examples/battle.c"], tmp_path / "battle")
    stage.battle(
        [[BINARIES / "examples/battle"], [*VALGRIND, in_c], program("Battle")], [in_browser], crashes=True, env=ENV
    )


def test_the_generated_files_are_those_of_the_header():
    subprocess.run([sys.executable, PROJECTS / "generate.py", "--check"], check=True)


def test_the_format():
    command = [DOTNET, "format", "whitespace", "..", "--folder", "--verify-no-changes"]
    subprocess.run(command, cwd=PROJECTS, env=ENV, check=True)
