//! The command line. Results go to stdout and logs to stderr. A command exits with 0, with 1 if a
//! check has failed, or with 2 if it was called wrongly.

// `println!` and `eprintln!` panic when the reader has gone, and escape nothing. Use `output`.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod agones;
mod check;
mod dev;
mod import;
mod log;
mod map;
mod new;
mod options;
mod output;
mod passwords;
pub mod replay;
mod serve;
mod test;
#[cfg(feature = "tools")]
mod testing;
mod ticket;
mod tune;
mod upgrade;

use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::rules::Rules;
use crate::{Error, ErrorKind};
use output::print_diagnostic;

/// A real-time game server: shared scenes, lockstep battles and arenas, on one shard per core
#[derive(Parser)]
#[command(name = "tickshard", version, after_help = EXAMPLES)]
struct Cli<Tools: Subcommand> {
    #[command(subcommand)]
    command: Command<Tools>,
    #[command(flatten)]
    log: log::LogArgs,
}

const EXAMPLES: &str = "\
Examples:
  tickshard new my-game           A small game in TypeScript, to play with `tickshard dev`
  tickshard serve                 The demo world, on loopback
  tickshard ticket --player 42    A ticket to log in with";

// The commands that run the bots and the simulator are a type parameter, so that the linker leaves
// their code out of a program that does not ask for them.
#[derive(Subcommand)]
enum Command<Tools: Subcommand> {
    New(new::New),
    Dev(dev::Dev),
    Test(test::Test),
    Serve(serve::Serve),
    Check(check::Check),
    Map(map::MapCommand),
    Ticket(ticket::Ticket),
    Replay(replay::Replay),
    Tune(tune::Tune),
    Import(import::Import),
    #[command(flatten)]
    Tools(Tools),
}

// These stand in for the commands that a program has left out, to tell the user how to get them.
#[derive(Subcommand)]
enum MissingCommand {
    #[command(hide = true)]
    Load(AnyArgs),
    #[command(hide = true)]
    Simulate(AnyArgs),
}

#[derive(Args)]
#[command(disable_help_flag = true)]
struct AnyArgs {
    #[arg(allow_hyphen_values = true)]
    _ignored: Vec<String>,
}

/// Runs the stock `tickshard` command line with this process's arguments.
#[cfg(feature = "tools")]
pub fn main() -> ExitCode {
    main_with_tools(Rules::default())
}

/// Runs the command line of a server that has your rules and no others. It has every command but
/// `load` and `simulate`, which `main_with_tools` adds.
pub fn main_with(rules: Rules) -> ExitCode {
    run(rules, |_: MissingCommand, _| {
        Err(Error::of(
            ErrorKind::Invalid,
            "this program has no bots and no simulator: run the command with the stock `tickshard`, or \
             start this program with `tickshard::main_with_tools`, which needs the cargo feature `tools`",
        ))
    })
}

/// Like [`main_with`], but the program also has the commands `load` and `simulate`, and the
/// [demo's rules](crate::demo_rules). Your rules replace any of the demo's that have the same name.
#[cfg(feature = "tools")]
pub fn main_with_tools(rules: Rules) -> ExitCode {
    run(super::demo::rules().merge(rules), testing::TestCommand::run)
}

fn run<Tools: Subcommand>(
    rules: Rules,
    run_tool: fn(Tools, &Rules) -> Result<ExitCode, Error>,
) -> ExitCode {
    tickshard_rules::engine::keep_panics_off_stderr();
    if let Err(error) = passwords::refuse_stray(std::env::args_os()) {
        return fail(error);
    }
    let Cli { command, log } = Cli::parse();
    let flush_on_drop = (!matches!(command, Command::Serve(_))).then(|| log.start());

    let outcome = match command {
        Command::New(new) => new.run(),
        Command::Dev(dev) => dev.run(&rules),
        Command::Test(test) => test.run(),
        Command::Serve(serve) => serve.run(rules, &log),
        Command::Check(check) => check.run(&rules),
        Command::Map(map) => map.run(),
        Command::Ticket(ticket) => ticket.run(),
        Command::Replay(replay) => replay.run(&rules),
        Command::Tune(tune) => tune.run(),
        Command::Import(import) => import.run(),
        Command::Tools(tool) => run_tool(tool, &rules),
    };
    drop(flush_on_drop);
    outcome.unwrap_or_else(fail)
}

fn fail(error: Error) -> ExitCode {
    print_diagnostic("error", error);
    ExitCode::from(2)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn a_program_without_tools_knows_their_commands_but_does_not_offer_them() {
        for line in ["load scene --players 3", "load --help", "simulate", "simulate --runs 9"] {
            let cli = Cli::<MissingCommand>::parse_from(format!("game {line}").split(' '));
            assert!(matches!(cli.command, Command::Tools(_)), "{line}");
        }
        let help = Cli::<MissingCommand>::command().render_help().to_string();
        assert!(help.contains("serve") && !help.contains(" load") && !help.contains("simulate"));
    }
}
