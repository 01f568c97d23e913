"""The C SDK: its header, its examples, and the tests in sdk/c/tests/c, all under valgrind."""

import re
import subprocess

import conftest
import pytest
from native import LIBRARIES, SCENARIOS, SDK, STRICT, VALGRIND, compile_c

BIG = "9007199254740993"


@pytest.fixture(scope="module")
def tests_in_c(tmp_path_factory):
    return compile_c(SDK.glob("tests/c/*.c"), tmp_path_factory.mktemp("c") / "tests")


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_in_c(stage, tests_in_c, scenario):
    # Valgrind takes the tags from ring's AES-GCM assembly for undefined. Addresses and leaks are still checked.
    lenient = ["--undef-value-errors=no"] if scenario == "transports" else []
    stage.perform([*VALGRIND, *lenient, tests_in_c, scenario])


def test_the_battle_example_agrees_with_itself_linked_either_way(stage, tmp_path):
    shared = compile_c([SDK / "examples/battle.c"], tmp_path / "shared")
    static = compile_c([SDK / "examples/battle.c"], tmp_path / "static", static=True)
    stage.battle([[*VALGRIND, shared], [static]])


def test_the_city_example_is_a_guest_and_meets_the_gate(stage, tmp_path, monkeypatch):
    monkeypatch.delitem(conftest.SECRETS, "TICKSHARD_TICKET_SECRET")
    city = compile_c([SDK / "examples/city.c"], tmp_path / "city")
    output = subprocess.run([*VALGRIND, city, BIG, stage.server()], stdout=subprocess.PIPE, check=True, timeout=90)
    assert output.stdout.decode().startswith(f"player {BIG} is in scene 1\n")
    assert b"Arena gate is here" in output.stdout


def test_from_cpp_every_function_links_and_takes_nulls(tmp_path):
    header = (SDK / "include/tickshard.h").read_text()
    functions = re.findall(r"^(TksStatus|void) (tks_\w+)\(([^)]*)\)", header, re.MULTILINE)
    assert len(functions) == len(re.findall(r"^\w.*tks_\w+\(", header, re.MULTILINE)) - 2
    calls = [(f"{name}({', '.join('0' for _ in rest.split(','))})", kind) for kind, name, rest in functions]
    body = "\n".join(f"{call};" if kind == "void" else f"assert({call} == TKS_INVALID);" for call, kind in calls)
    (tmp_path / "nulls.cpp").write_text(f'#include <cassert>\n#include "tickshard.h"\nint main() {{\n{body}\n}}\n')
    link = [f"-L{LIBRARIES}", "-ltickshard_c", f"-Wl,-rpath,{LIBRARIES}"]
    subprocess.run(["c++", "-std=c++11", *STRICT, "nulls.cpp", *link, "-o", "nulls"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "nulls"], check=True)
