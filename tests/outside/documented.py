"""Which of a release's names its user docs show. Only those are promised, and so only those are recorded."""

import re
from pathlib import Path

PAGES = ["README.md", "docs/*.md", "sdk/*/README.md"]
# This page is for those who work on the server.
NOT_FOR_USERS = "docs/architecture.md"
# A link to one of these folders, or to something in one, leads to an example.
EXAMPLES = {"examples", "demo", "Battle", "Samples~"}
NOT_SOURCE = {"tests", "node_modules", "target", "dist", "obj"}
# For each language: the pages that speak of it, and its examples' suffix.
LANGUAGES = {
    "rust": (r"README\.md|docs/.*", ".rs"),
    "csharp": (r"sdk/csharp/README\.md", ".cs"),
    "typescript": (r"sdk/typescript/README\.md", ".ts"),
}
CODE = re.compile(r"^ *```\w*\n(.*?)^ *```$|`([^`\n]+)`", re.MULTILINE | re.DOTALL)
QUALIFIED = re.compile(r"(?<![.\w])([A-Z]\w*)(?:::|\.)(\w+)")


def code_of(page):
    """What a page has in backticks. `{stream,link}_bytes` stands for both names."""
    code = "\n".join(block or span for block, span in CODE.findall(page))
    while found := re.search(r"(\w*)\{(\w+(?:,\w+)+)\}(\S*)", code):
        code = code.replace(found[0], " ".join(found[1] + part + found[3] for part in found[2].split(",")))
    return code


def examples(root, pages):
    """The files of the examples that the pages link to."""
    for name, text in pages.items():
        for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
            target = (root / name).parent.joinpath(link).resolve()
            if EXAMPLES & set(target.relative_to(root).parts):
                files = [target, *target.rglob("*")]
                yield from (file for file in files if not NOT_SOURCE & set(file.relative_to(root).parts))


class Code:
    """The names in some code. Types are mostly inferred, so a member that stands alone counts for any type."""

    def __init__(self, text):
        text = re.sub(r"(?<!:)//.*", "", text)
        self.words = set(re.findall(r"--[\w-]+|\w+", text))
        self.qualified = set(QUALIFIED.findall(text))
        # A constructor is always named with its type.
        self.alone = set(re.findall(r"\w+", QUALIFIED.sub("", text))) - {"new"}

    def shows(self, owner, member=None):
        # A field that has only a number comes with its type.
        if member is None or member.isdigit():
            return owner in self.words
        return (owner, member) in self.qualified or member in self.alone


class Docs:
    """The user docs of the checkout at `root`."""

    def __init__(self, root):
        root = Path(root).resolve()
        paths = (path for pattern in PAGES for path in root.glob(pattern))
        pages = {str(path.relative_to(root)): path.read_text() for path in paths}
        pages.pop(NOT_FOR_USERS, None)
        sources = set(examples(root, pages))
        self.manual = Code("\n".join(map(code_of, pages.values())))
        self.languages = {}
        for language, (about, suffix) in LANGUAGES.items():
            texts = [code_of(text) for name, text in pages.items() if re.fullmatch(about, name)]
            texts += [file.read_text() for file in sources if file.suffix == suffix]
            self.languages[language] = Code("\n".join(texts))

    def shows(self, name):
        """`name` is one of `surface.names`."""
        kind, *parts = name.split()
        if kind == "rust":
            # As in `crate/module/enum.Event variant.Placed.field.load`.
            code, owner = self.languages[kind], parts[0].rpartition(".")[2]
            members = [member for part in parts[1:] for member in part.split(".")[1::2]]
            return all(code.shows(owner, member) for member in members) if members else code.shows(owner)
        if kind in self.languages:
            return self.languages[kind].shows(*parts[0].split("."))
        if kind == "metric":
            short = parts[0].removeprefix("tickshard_")
            return self.manual.shows(short) or self.manual.shows(f"{short}_total")
        # `[rooms.any]` stands for a room type of any name.
        return all(map(self.manual.shows, re.findall(r"--[\w-]+|\w+", " ".join(parts).replace(".any]", "]"))))
