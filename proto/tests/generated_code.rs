//! The code for the schemas is committed, so that users need not build a protobuf compiler.

const COMMITTED: &str = "src/wire.generated.rs";
const GENERATED: &str = include_str!(concat!(env!("OUT_DIR"), "/tickshard.v1.rs"));

#[test]
fn the_committed_code_is_that_of_the_schemas() {
    if std::env::var_os("UPDATE_WIRE").is_some() {
        std::fs::write(COMMITTED, GENERATED).unwrap();
    }
    let committed = std::fs::read_to_string(COMMITTED).unwrap();
    assert!(committed == GENERATED, "stale: run `UPDATE_WIRE=1 cargo test --test generated_code`");
}
