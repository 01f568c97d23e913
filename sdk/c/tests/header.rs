//! The header is committed, so that it can be read and used without a build.

const COMMITTED: &str = "include/tickshard.h";
const GENERATED: &str = include_str!(concat!(env!("OUT_DIR"), "/tickshard.h"));

#[test]
fn the_committed_header_is_that_of_the_code() {
    assert!(!GENERATED.is_empty(), "cbindgen cannot read the crate");
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(COMMITTED, GENERATED).unwrap();
    }
    let committed = std::fs::read_to_string(COMMITTED).unwrap();
    assert!(committed == GENERATED, "stale: run `UPDATE_HEADER=1 cargo test -p tickshard-c`");
}
