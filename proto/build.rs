//! With the feature `generate`, compiles the schemas with protox, which needs no `protoc`. Every other
//! build uses the committed `src/wire.generated.rs`, since protox takes a minute of CPU to build.

#[cfg(not(feature = "generate"))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}

#[cfg(feature = "generate")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let schemas = ["stream", "state", "room"].map(|name| format!("tickshard/v1/{name}.proto"));
    for schema in &schemas {
        println!("cargo::rerun-if-changed={schema}");
    }
    let mut config = prost_build::Config::new();
    config.bytes(["."]).btree_map(["."]);
    for open_enum in
        ["Reason", "EndReason", "Agreement", "Presence", "ClaimOutcome", "FieldType", "EntryState"]
    {
        config.enum_attribute(format!(".tickshard.v1.{open_enum}"), "#[non_exhaustive]");
    }
    for name in
        ["Refusal", "SeatNotice", "Presence", "Seat", "Check", "Fact", "LinkedClient", "Relocation"]
    {
        let derive =
            r#"#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]"#;
        config.type_attribute(format!(".tickshard.v1.{name}"), derive);
    }
    Ok(config.compile_fds(protox::compile(schemas, ["."])?)?)
}
