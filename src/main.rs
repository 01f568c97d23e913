//! The `tickshard` command.

fn main() -> std::process::ExitCode {
    tickshard::main()
}
