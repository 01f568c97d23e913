//! Builds the few lines of C that the watchdog needs.

fn main() {
    println!("cargo:rerun-if-changed=src/vm/landing.c");
    cc::Build::new().file("src/vm/landing.c").compile("tickshard-landing");
}
