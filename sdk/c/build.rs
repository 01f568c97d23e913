//! Makes the header from cbindgen's reading of this crate, and the protocol's own enums.
//! `tests/header.rs` holds the committed one to it.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use cbindgen::{Builder, Config};

/// The enums that pass through the ABI with their numbers on the wire.
const PROTOCOL_ENUMS: [(&str, &str); 6] = [
    ("Reason", "Why something in a scene was refused, lost or closed."),
    ("EndReason", "Why a room, or a client's part in it, ended."),
    ("Presence", "Whether a seat plays."),
    ("Agreement", "How far the reports of a room's end agree."),
    ("ClaimOutcome", "What came of a claim in an arena."),
    ("EntryState", "How far a search for a seat is."),
];

fn main() {
    for input in [
        "src",
        "cbindgen.toml",
        "../../proto/tickshard/v1/stream.proto",
        "../../proto/tickshard/v1/room.proto",
    ] {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    // If the source does not parse, rustc says why better than cbindgen does.
    fs::write(out.join("tickshard.h"), generate().unwrap_or_default()).unwrap();
}

fn generate() -> Option<String> {
    let mut config = Config::from_file("cbindgen.toml").unwrap();
    config.after_includes = Some(protocol_enums());
    let mut header = Vec::new();
    Builder::new().with_config(config).with_src("src/lib.rs").generate().ok()?.write(&mut header);
    Some(tidy(&String::from_utf8(header).unwrap()))
}

fn protocol_enums() -> String {
    let read = |file| fs::read_to_string(format!("../../proto/tickshard/v1/{file}.proto")).unwrap();
    let (protocol, mut text) = (read("stream") + &read("room"), String::new());
    for (name, about) in PROTOCOL_ENUMS {
        write!(text, "\n// {about}\ntypedef uint32_t Tks{name};\nenum {{\n").unwrap();
        let lines = protocol.split_once(&format!("\nenum {name} {{\n")).unwrap().1.lines();
        for line in lines.take_while(|&line| line != "}").map(str::trim) {
            match line.strip_suffix(';').filter(|_| !line.starts_with("//")) {
                Some(value) => writeln!(text, "    TKS_{value},").unwrap(),
                None => writeln!(text, "    {line}").unwrap(),
            }
        }
        text += "};\n";
    }
    text
}

/// Makes of cbindgen's text what a C programmer would have written.
fn tidy(header: &str) -> String {
    let (mut lines, mut text) = (header.lines(), String::new());
    while let Some(line) = lines.next() {
        let mut skip_to = |last: &str| lines.find(|&line| line == last);
        let line = if let Some(name) = line.strip_prefix("enum Tks") {
            // One spelling of a 32-bit enum for C11, C23 and C++, and not three.
            skip_to(" {");
            format!("typedef uint32_t Tks{name};\nenum {{")
        } else if line == "#ifndef __cplusplus" {
            skip_to("#endif // __cplusplus");
            continue;
        } else if line == "        struct {" {
            // A union's member needs no struct around it, and C++ allows none without a name.
            let member = lines.next().unwrap().replacen("    ", "", 1);
            lines.next();
            member
        } else {
            line.into()
        };
        writeln!(text, "{line}").unwrap();
    }
    let names = [
        ("_Tag tag;", "Kind kind;"),
        ("_Tag", "Kind"),
        ("const TksText *", "const char *const *"),
        ("TksText ", "const char *"),
        ("TksTKS_", "TKS_"),
        ("TKS_STATUS_", "TKS_"),
    ];
    name_recursive_struct(names.iter().fold(text, |text, (from, to)| text.replace(from, to)))
}

/// A value points to its items, and in C only a struct that has a tag can point to its own type.
fn name_recursive_struct(mut header: String) -> String {
    let end = header.find("} TksFieldValue;").unwrap();
    let start = header[..end].rfind("typedef struct {").unwrap();
    let body = header[start..end].replace("TksFieldValue", "struct TksFieldValue");
    header.replace_range(start..end, &body.replacen('{', "TksFieldValue {", 1));
    header
}
