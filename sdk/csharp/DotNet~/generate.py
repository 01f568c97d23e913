"""Writes Runtime/Generated from the C header, and the .meta files that Unity wants. With --check, only compares.

The header's conventions become C#: `has_x` makes `x` nullable, `x_count` makes it a list, and `x_us` a TimeSpan.
A struct with no pointer in it becomes a value that can be kept; any other, a ref struct over the library's memory.
"""

import hashlib
import html
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
HEADER = (PACKAGE.parent / "c/include/tickshard.h").read_text()

NUMBERS = {
    "void": "void", "char": "byte", "TksBool": "byte", "uint8_t": "byte", "uint16_t": "ushort", "uint32_t": "uint",
    "uint64_t": "ulong", "int32_t": "int", "int64_t": "long", "size_t": "nuint", "float": "float", "double": "double",
}  # fmt: skip
# Each of these becomes the events of a connection.
EVENTS = {f"Tks{it}Event": f"{it}Connection" for it in ("Scene", "Lockstep", "Arena")}
INTERNAL_ENUMS = {"TksAudience", "TksDestinationKind", "TksSearchKind", *(f"{event}Kind" for event in EVENTS)}
# Public beside what events carry.
LENT = ["TksFrame", "TksLinkSignal", "TksArenaEntity", "TksRotation", "TksScenePose"]
# It is a tree, so FieldValue.cs copies it by hand.
FIELD_VALUE = "TksFieldValue"
RENAMED = {"TksProfile": "ProfileView", "TksTeam": "TeamView"}
# C passes it as a number, since it is also an argument.
RETYPED = {("TksProfileAttribute", "kind"): "TksAttributeKind"}
# A prediction changes it.
MUTABLE = "TksArenaEntity"

COMMENT = r"((?:^ *//.*\n)*)"

Lines = list[str]


@dataclass
class Field:
    doc: str
    type: str
    pointers: int
    name: str
    length: str


def declaration(text: str, doc: str = "") -> Field:
    kind, stars, name, length = re.findall(
        r"^(\w+) ([* ]*)(\w+)(?:\[(\d+)\])?$", re.sub(r"\b(?:const|struct) ", "", text.strip())
    )[0]
    return Field(doc, kind, stars.count("*"), name, length)


def fields(body: str) -> list[Field]:
    return [declaration(text, doc) for doc, text in re.findall(COMMENT + r"^ +([^/{}\n]+);$", body, re.MULTILINE)]


def find(pattern: str) -> list[tuple[str, str, str]]:
    return re.findall(COMMENT + pattern, HEADER, re.MULTILINE)


ENUMS = {
    name: (doc, re.findall(COMMENT + r"^ +(\w+) = (\d+),", body, re.MULTILINE))
    for doc, name, body in find(r"^typedef uint32_t (\w+);\nenum \{\n([^}]*)\};")
}
STRUCTS, UNIONS = {}, {}
for about, body, struct in find(r"^typedef struct (?:\w+ )?\{\n((?: .*\n)*)\} (\w+);"):
    plain, _, members = body.partition("    union {\n")
    STRUCTS[struct] = (about or ENUMS[f"{struct}Kind"][0], fields(plain))
    if members:
        UNIONS[struct] = fields(members)
HANDLES = re.findall(r"^typedef struct (\w+) \1;", HEADER, re.MULTILINE)


def pascal(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def public(name: str) -> str:
    return RENAMED.get(name, name.removeprefix("Tks"))


def summary(doc: str, more: str = "") -> Lines:
    text = html.escape(" ".join([*(line.strip(" /") for line in doc.splitlines()), more]).strip(), quote=False)
    text = re.sub(r"`(?:TKS_|tks_)?(\w+)`", lambda it: f"<c>{pascal(it[1])}</c>", text)
    return [f"/// <summary>{text}</summary>"]


def block(head: Lines, lines: Lines) -> Lines:
    return [*head, "{", *(f"    {line}" if line else "" for line in lines), "}"]


def spaced(groups: Iterable[Lines]) -> Lines:
    return [line for group in groups for line in ["", *group]][1:]


def enum_name(name: str) -> str:
    return name if name in INTERNAL_ENUMS else public(name)


def variants(name: str) -> list[tuple[str, str, str]]:
    """Each value's comment, name in C# and number."""
    words = re.sub(r"(?<=.)([A-Z])", r"_\1", name.replace("EventKind", "Event")).upper()
    return [(doc, pascal(re.sub(f"^({words}|TKS)_", "", it)), number) for doc, it, number in ENUMS[name][1]]


def enums() -> Iterator[Lines]:
    for name, (doc, _) in ENUMS.items():
        doc = "How a call went." if name == "TksStatus" else doc
        head = f"{'internal' if name in INTERNAL_ENUMS else 'public'} enum {enum_name(name)} : uint"
        values = [line for doc, it, number in variants(name) for line in [*summary(doc), f"{it} = {number},"]]
        yield block([*summary(doc), head], values)


def native_type(field: Field) -> str:
    if field.type in HANDLES:
        return "IntPtr" + "*" * (field.pointers - 1)
    known = NUMBERS.get(field.type) or (enum_name(field.type) if field.type in ENUMS else field.type)
    return known + "*" * field.pointers


def native_field(field: Field) -> str:
    if field.length:
        return f"public fixed {native_type(field)} @{field.name}[{field.length}];"
    return f"public {native_type(field)} @{field.name};"


def native() -> Iterator[Lines]:
    for name, (_, members) in STRUCTS.items():
        lines = [native_field(field) for field in members]
        lines += [f"public const int {it.name}_length = {it.length};" for it in members if it.length]
        if name in UNIONS:
            lines.append(f"public {name}Body body;")
            overlaid = [f"[FieldOffset(0)] {native_field(field)}" for field in UNIONS[name]]
            yield block(["[StructLayout(LayoutKind.Explicit)]", f"internal struct {name}Body"], overlaid)
        yield block(["[StructLayout(LayoutKind.Sequential)]", f"internal unsafe struct {name}"], lines)

    functions = [[f"public const uint AbiVersion = {re.findall(r'#define TKS_ABI_VERSION (.*)', HEADER)[0]};"]]
    functions.append([f"public const ulong NpcIdBase = {re.findall(r'#define TKS_NPC_ID_BASE ([0-9]+)', HEADER)[0]};"])
    for head, arguments in re.findall(r"^(\w[\w *]*\btks_\w+)\(([^)]*)\);", HEADER, re.MULTILINE):
        function, arguments = declaration(head), [declaration(it) for it in arguments.split(",") if it != "void"]
        listed = ", ".join(f"{native_type(it)} @{it.name}" for it in arguments)
        imported = "[DllImport(Library, CallingConvention = CallingConvention.Cdecl, ExactSpelling = true)]"
        functions.append([imported, f"public static extern {native_type(function)} {function.name}({listed});"])
    yield block(["internal static unsafe partial class Native"], spaced(functions))


def members_of(name: str) -> list[Field]:
    return STRUCTS[name][1] + UNIONS.get(name, [])


def is_value(name: str) -> bool:
    return name not in STRUCTS or all(not it.pointers and is_value(it.type) for it in members_of(name))


def reading(field: Field, place: str) -> tuple[str, str]:
    """The public type of a field that is no array, and the expression that reads it at `place`."""
    if field.type == "TksBool":
        return "bool", f"{place} != 0"
    if field.type == "TksBytes":
        return "ReadOnlySpan<byte>", f"Native.Span({place})"
    if field.name.endswith("_us"):
        return "TimeSpan", f"Native.Time({place})"
    if field.type in STRUCTS:
        return public(field.type), f"new {public(field.type)}({'' if is_value(field.type) else '&'}{place})"
    if field.type in ENUMS:
        return public(field.type), f"({public(field.type)}){place}"
    return ("int" if field.type in ("uint8_t", "uint16_t") else NUMBERS[field.type]), place


def properties(name: str) -> Iterator[Lines]:
    raw, names = "raw." if is_value(name) else "raw->", {field.name for field in STRUCTS[name][1]}
    for field in STRUCTS[name][1]:
        if field.length or re.fullmatch(r"reserved|has_\w+|\w+_count", field.name):
            continue
        field.type = RETYPED.get((name, field.name), field.type)
        place, title = f"{raw}@{field.name}", pascal(field.name.removesuffix("_us"))
        doc = field.doc if field.doc and "Tks" not in field.doc else f"Its {field.name}."
        if field.type == "char":
            yield [*summary(doc, "Reading it makes a string."), f"public string {title} => Native.String({place});"]
            kind, title, value = "ReadOnlySpan<byte>", f"{title}Utf8", f"Native.Span({place})"
        elif field.type == FIELD_VALUE:
            kind, value = public(FIELD_VALUE), f"new {public(FIELD_VALUE)}({place})"
        elif field.pointers:
            item = NUMBERS.get(field.type) or public(field.type)
            kind = f"ReadOnlySpan<{item}>" if is_value(field.type) else f"{item}List"
            value = f"new {kind}({place}, (int){place}_count)"
        else:
            kind, value = reading(field, place)
        if (flag := f"has_{field.name.removesuffix('_us')}") in names:
            kind, value = f"{kind}?", f"{raw}@{flag} != 0 ? {value} : ({kind}?)null"
        if name == MUTABLE and field.name in ("position", "facing"):
            given = "value.raw" if field.type in STRUCTS else "value"
            yield [*summary(doc), f"public {kind} {title} {{ readonly get => {value}; set => {place} = {given}; }}"]
        else:
            yield [*summary(doc), f"public {'readonly ' * (name == MUTABLE)}{kind} {title} => {value};"]
    for field in UNIONS.get(name, []):
        (kind, value), title = reading(field, f"raw->body.@{field.name}"), pascal(field.name)
        yield [
            *summary(f"What it carries, if its kind is `{field.name}`. Otherwise it throws."),
            f"public {kind} {title} => Kind == {public(name)}Kind.{title} ? {value} : throw Native.WrongKind();",
        ]


def list_of(field: Field) -> Lines:
    item, stars = public(field.type), "*" * field.pointers
    address = "items[index]" if field.pointers == 2 else "items + index"
    return f"""/// <summary>A list in the library's memory, for <c>foreach</c> or by index.</summary>
public unsafe ref struct {item}List
{{
    private readonly {field.type}{stars} items;
    private int taken;

    internal {item}List({field.type}{stars} items, int count)
    {{
        this.items = items;
        Count = count;
        taken = 0;
    }}

    /// <summary>How many there are.</summary>
    public int Count {{ get; }}

    /// <summary>One of them.</summary>
    public readonly {item} this[int index] =>
        (uint)index < (uint)Count ? new {item}({address}) : throw new IndexOutOfRangeException();

    /// <summary>For <c>foreach</c>.</summary>
    public readonly {item}List GetEnumerator() => new {item}List(items, Count);

    /// <summary>For <c>foreach</c>.</summary>
    public bool MoveNext() => ++taken <= Count;

    /// <summary>For <c>foreach</c>.</summary>
    public readonly {item} Current => this[taken - 1];
}}""".splitlines()


def reachable(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if name in STRUCTS and name not in ("TksBytes", FIELD_VALUE):
            yield name
            yield from reachable(field.type for field in members_of(name))


def views() -> Iterator[Lines]:
    carried = [field.type for event in EVENTS for field in UNIONS[event]]
    for name in dict.fromkeys(reachable(carried + LENT)):
        if is_value(name):
            head = summary(STRUCTS[name][0])
            head.append(f"public {'readonly ' * (name != MUTABLE)}unsafe partial struct {public(name)}")
            storage, argument = f"internal {'readonly ' * (name != MUTABLE)}{name} raw;", f"in {name}"
        else:
            head = summary(STRUCTS[name][0], "It lasts until the handler returns.")
            head.append(f"public readonly unsafe ref partial struct {public(name)}")
            storage, argument = f"private readonly {name}* raw;", f"{name}*"
            if name in carried + LENT:
                yield [*summary(f"Takes a {public(name)}."), f"public delegate void {handler(name)}({public(name)} e);"]
        made = [f"internal {public(name)}({argument} raw) => this.raw = raw;"]
        yield block(head, spaced([[storage], made, *properties(name)]))
        lists = (field for field in STRUCTS[name][1] if field.pointers and field.type != FIELD_VALUE)
        yield from (list_of(field) for field in lists if not is_value(field.type))


def handler(name: str) -> str:
    return f"Action<{public(name)}>" if is_value(name) else f"{public(name)}Handler"


def events() -> Iterator[Lines]:
    for name, connection in EVENTS.items():
        carried, declared, cases = {pascal(field.name): field for field in UNIONS[name]}, [], []
        for doc, title, _ in variants(f"{name}Kind"):
            field = carried.get(title)
            declared.append([*summary(doc), f"public event {handler(field.type) if field else 'Action'}? {title};"])
            argument = reading(field, f"e->body.@{field.name}")[1] if field else ""
            cases += [f"case {name}Kind.{title}:", f"    {title}?.Invoke({argument});", "    break;"]
        raising = block([f"private unsafe void Raise({name}* e)"], block(["switch (e->kind)"], cases))
        yield block([f"public sealed partial class {connection}"], spaced([*declared, raising]))


def source(types: Iterable[Lines]) -> str:
    head = ["// <auto-generated>From sdk/c/include/tickshard.h, by DotNet~/generate.py.</auto-generated>"]
    head += ["#nullable enable", "using System;", "using System.Runtime.InteropServices;", "", "namespace Tickshard"]
    return "\n".join(block(head, spaced(types))) + "\n"


def meta(path: Path) -> str:
    """Unity skips a file without one in a package that it cannot write to. It fills in the importer's defaults."""
    guid = hashlib.sha256(f"tickshard/{path.relative_to(PACKAGE).as_posix()}".encode()).hexdigest()[:32]
    return f"fileFormatVersion: 2\nguid: {guid}\n" + "folderAsset: yes\n" * path.is_dir()


def main() -> None:
    generated = {"Enums": enums(), "Native": native(), "Views": views(), "Events": events()}
    wanted = {PACKAGE / f"Runtime/Generated/{name}.g.cs": source(types) for name, types in generated.items()}
    seen = [PACKAGE / "package.json", PACKAGE / "README.md", PACKAGE / "Runtime", *PACKAGE.glob("Runtime/**/*")]
    wanted |= {Path(f"{path}.meta"): meta(path) for path in [*seen, *wanted] if path.suffix != ".meta"}
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    orphans = [path for path in seen if path.suffix == ".meta" and path not in wanted]
    if "--check" in sys.argv and stale + orphans:
        sys.exit(f"stale, so run {__file__}: {', '.join(path.name for path in stale + orphans)}")
    for path in stale:
        path.write_text(wanted[path])
    for path in orphans:
        path.unlink()


if __name__ == "__main__":
    main()
