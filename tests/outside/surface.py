"""What programs are written against, each as a set of facts."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from conftest import BINARIES, ROOT

CONFIG_TABLES = ["", "[tls]", "[limits]", "[replays]", "[store]", "[webhook]", "[tables]"]
CONFIG_TABLES += ["[scripts]", "[rooms.any]", "[maps.any]", "[queues.any]", "[teams]"]
FLAGLESS = [f"TICKSHARD_TICKET_{suffix}" for suffix in ("SECRET", "AUDIENCE", "ISSUER")]
FLAGLESS += [f"TICKSHARD_{suffix}" for suffix in ("ADMIN_TOKEN", "METRICS_TOKEN", "WEBHOOK_URL", "WEBHOOK_SECRET")]
# What prost gives an enum, and rustdoc's heading over a variant's fields.
NOT_OURS = r"method\.(as_str_name|from_str_name|from_i32|is_valid)|variant\.\w+\.fields"
PROSE = {"description", "summary", "example", "examples", "info", "tags"}


def tickshard(*arguments, **options):
    return subprocess.run([BINARIES / "tickshard", *arguments], capture_output=True, text=True, check=False, **options)


def leaves(value, path=""):
    """Each path in a JSON value, with what it leads to."""
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}/{key}")
    else:
        yield f"{path} = {json.dumps(value)}"


def flags(*command):
    text = tickshard(*command, "-h").stdout
    for name in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE) + re.findall(r"env: (\w+)", text):
        yield f"flag {' '.join([*command, name])}"
    commands = text.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in set(re.findall(r"^  (\w+)", commands, re.MULTILINE)) - {"help"}:
        yield from flags(*command, name)


def refusal(config="", **variables):
    with tempfile.NamedTemporaryFile("w") as file:
        print(config, file=file, flush=True)
        return tickshard("check", "--config", file.name, env=variables).stderr


def config_keys():
    """The server lists a table's keys when it meets one that it does not know."""
    for table in CONFIG_TABLES:
        known = refusal(f"{table}\nunheard_of = 1").split(", expected")[1].splitlines()[0]
        yield from (f"key {table}{key}" for key in re.findall(r"`(\w+)`", known))


def columns(table):
    return set(refusal(f"[[{table}]]\nunheard_of = 1").split("expected one of ")[1].splitlines()[0].split(", "))


def variables():
    """A variable that is read is named when it is wrong."""
    return (f"variable {name}" for name in FLAGLESS if name in refusal(**{name: ""}))


def metrics(server):
    return (f"metric {metric}" for metric in re.findall(r"^# TYPE (.*)", server.text("GET", "/metrics"), re.MULTILINE))


def rust_items():
    """As `cargo doc` has them, up to where a page lists what other crates give a type."""
    docs = BINARIES.parent / "doc"
    for crate in ("tickshard", "tickshard_client", "tickshard_rules"):
        assert (docs / crate).exists(), "run `cargo doc --workspace --no-deps --lib` first"
        for page in re.findall(r'<li><a href="([^"#]+)\.html"', (docs / crate / "all.html").read_text()):
            text = (docs / crate / f"{page}.html").read_text()
            own = re.split(r'id="(?:deref-methods|\w+-implementations")', text)[0]
            members = re.findall(r'id="((?:(?:ty)?method|variant|structfield|associatedconstant)\.[\w.]+)"', own)
            yield from (
                f"rust {crate}/{page} {member}".strip()
                for member in ["", *members]
                if not re.fullmatch(NOT_OURS, member)
            )


def csharp_items():
    for file in (ROOT / "sdk/csharp/Runtime").rglob("*.cs"):
        is_public, owner = False, None
        for line in file.read_text().splitlines():
            if found := re.match(r" {4}(public)?[\w ]*\b(?:class|struct|enum|interface) (\w+)", line):
                is_public, owner = found.groups()
            elif is_public and (found := re.match(r" {8}(?:public [^(={;]*?\b(\w+)(?:[(;]| [={]|$)|(\w+) =)", line)):
                yield f"csharp {owner}.{found[1] or found[2]}"


def typescript_items():
    """The exports, with the members of classes and interfaces, of what these extend, and of aliases."""
    sources = ROOT / "sdk/typescript/src"
    index = (sources / "index.ts").read_text()
    exported = set(re.findall(r"\b[A-Z]\w+", " ".join(re.findall(r"{([^}]*)}", index))))
    yield from (f"typescript {name}" for name in exported)
    text = "".join(
        (sources / f"{module}.ts").read_text() for module in re.findall(r"'\./(?!generated)(.*)\.js'", index)
    )
    types = re.findall(r"^export [\w ]*(?:class|interface) (\w+)([^\n]*)(.*?)^}", text, re.MULTILINE | re.DOTALL)
    bases = {base for name, head, _ in types if name in exported for base in re.findall(r"extends (\w+)", head)}
    for owner, _, body in types:
        if owner in exported | bases:
            members = re.findall(r"^  (?:static |get |readonly )?(\w+)\??[(:<]", body, re.MULTILINE)
            yield from (f"typescript {owner}.{member}" for member in members)
    # An alias has the members of the object types that it is made of.
    objects = dict(re.findall(r"^(?:interface|type) (\w+) (?:= )?{(.*?)};?$(?!\n  )", text, re.MULTILINE | re.DOTALL))
    for alias, parts in re.findall(r"^export type (\w+) = (.*);$", text, re.MULTILINE):
        bodies = [objects[part] for part in re.findall(r"\w+", parts) if part in objects and alias in exported]
        yield from (f"typescript {alias}.{member}" for member in re.findall(r"readonly (\w+):", "".join(bodies)))


def names(server):
    program = {*flags(), *config_keys(), *variables(), *metrics(server)}
    program |= {f"column {table}.{column}" for table in ("scenes", "portals") for column in columns(table)}
    return {*program, *rust_items(), *csharp_items(), *typescript_items()}


def api(document, path=""):
    """What an OpenAPI document says, without its prose and whatever the order of its lists."""
    if isinstance(document, list):
        for item in document:
            name = item.get("name", "") if isinstance(item, dict) else ""
            yield from api(item, f"{path}[{name}]")
    elif isinstance(document, dict) and document:
        for key, item in document.items():
            if key not in PROSE or path.endswith("/properties"):
                yield from api(item, f"{path}/{key}")
    else:
        yield f"{path} = {json.dumps(document)}"


def demands(document):
    """What a request must have."""
    facts = set(api(document))
    schemas = {fact.split("/")[-1].strip('"') for fact in facts if "/requestBody/" in fact and "$ref" in fact}
    for _ in range(3):
        schemas |= {
            fact.split("/")[-1].strip('"') for fact in facts if "$ref" in fact and fact.split("/")[3] in schemas
        }
    fields = {fact for fact in facts if "/required[]" in fact and fact.split("/")[3] in schemas}
    return fields | {fact for fact in facts if fact.endswith("/required = true")}


def abi(header, folder):
    """A C header's functions and types, its constants' values, and its structs' layouts as the compiler has them."""
    text = re.sub(r"//.*", "", Path(header).read_text())
    declared = re.findall(r"^(?:\w[\w *]*\btks_\w+\([^;]*|typedef \w+ \w+);", text, re.MULTILINE)
    shown = [(constant, constant) for constant in re.findall(r"^(?: +|#define )(TKS_\w+) ", text, re.MULTILINE)]
    # It is meant to rise with each release that adds to the header.
    shown = [pair for pair in shown if pair[0] != "TKS_ABI_VERSION"]
    for body, name in re.findall(r"^typedef struct \w* ?{(.*?)^} (\w+);", text, re.MULTILINE | re.DOTALL):
        for kind, field in re.findall(r"^ +(\w[\w *]*?)(\w+)(?:\[\w+\])?;", body, re.MULTILINE):
            # Room is kept in those that the caller fills in or that come in arrays, whose size must stay.
            size, offset = f"sizeof({name})", f"offsetof({name}, {field})"
            shown.append((size, size) if field == "reserved" else (f"{kind}{name}.{field}", offset))
    lines = "".join(f'printf("%s = %lld\\n", "{label}", (long long){value});\n' for label, value in shown)
    (folder / "abi.c").write_text(f'#include <stdio.h>\n#include "{header}"\nint main(void) {{\n{lines}}}\n')
    subprocess.run(["cc", "abi.c", "-o", "abi"], cwd=folder, check=True)
    measured = subprocess.check_output([folder / "abi"], text=True).splitlines()
    return {" ".join(line.split()) for line in declared} | set(measured)
