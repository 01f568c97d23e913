//! The command line: results on stdout, logs on stderr, and exit 0, 1 for a failed check, or 2 for
//! a wrong call.

// Those macros panic when the reader has gone, and escape nothing. `output` has what to use.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod agones;
mod arguments;
mod check;
mod import;
mod load;
mod log;
mod output;
pub mod replay;
mod serve;
mod simulate;
mod ticket;
mod tune;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::config;
use crate::rules::{self, Rules};
use crate::tools::demo;
use crate::{Config, Error};
use output::{print, print_diagnostic};

/// A real-time game server: shared scenes, lockstep battles and arenas, on one shard per core
#[derive(Parser)]
#[command(name = "tickshard", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: log::LogArgs,
}

const EXAMPLES: &str = "\
Examples:
  tickshard serve                          The demo world, on loopback
  tickshard ticket --player 42             A ticket to log in with
  tickshard load lockstep --players 500    Bots against a server of their own";

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Check(check::Check),
    Ticket(ticket::Ticket),
    /// Run bots that check what they receive, and measure the server
    #[command(subcommand, after_help = load::EXAMPLES)]
    Load(load::Load),
    Replay(replay::Replay),
    Simulate(simulate::Simulate),
    Tune(tune::Tune),
    Import(import::Import),
}

/// Where every command finds the settings and the secrets.
#[derive(Args)]
struct ConfigArgs {
    /// A TOML file. Flags beat TICKSHARD_* variables, which beat the file
    #[arg(long, env = "TICKSHARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArgs {
    fn load(&self) -> Result<Config, Error> {
        Self::with_variables(
            self.config.as_ref().map_or_else(|| Ok(Config::default()), Config::load)?,
        )
    }

    /// Secrets have variables and no flags, since any user of a host can read a command line.
    fn with_variables(mut config: Config) -> Result<Config, Error> {
        if let Some(secret) = variable("TICKSHARD_TICKET_SECRET", config::check::ticket_secret)? {
            config.ticket_secrets = vec![secret];
        }
        if let Some(token) = variable("TICKSHARD_ADMIN_TOKEN", config::check::admin_token)? {
            config.admin_tokens = vec![token];
        }
        if let Some(token) = variable("TICKSHARD_METRICS_TOKEN", config::check::admin_token)? {
            config.metrics_tokens = vec![token];
        }
        if let Some(name) = variable("TICKSHARD_TICKET_AUDIENCE", config::check::ticket_party)? {
            config.ticket_audiences = vec![name];
        }
        if let Some(name) = variable("TICKSHARD_TICKET_ISSUER", config::check::ticket_party)? {
            config.ticket_issuers = vec![name];
        }
        if let Some(key) = variable("TICKSHARD_WEBHOOK_SECRET", config::check::webhook_secret)? {
            config.webhook.keys = vec![key];
        }
        config.webhook.url =
            variable("TICKSHARD_WEBHOOK_URL", config::check::webhook_url)?.or(config.webhook.url);
        Ok(config)
    }
}

#[derive(Args)]
struct ShardArgs {
    /// Shard threads, each pinned to a core while cores last [default: one per core]
    #[arg(long, env = "TICKSHARD_SHARDS", value_name = "N", value_parser = shard_count())]
    shards: Option<usize>,
    /// The shards' cores, as in 2-7,10 [default: the usable ones, physical cores before hyperthreads]
    #[arg(long, env = "TICKSHARD_CORES", value_name = "LIST")]
    cores: Option<config::CoreList>,
}

impl ShardArgs {
    fn apply(self, config: &mut Config) {
        config.shards = self.shards.or(config.shards);
        config.cores = self.cores.or(config.cores.take());
    }
}

#[derive(Args)]
struct StoreArgs {
    /// The folder for the store and the replays [default: ./tickshard-data]
    #[arg(long, env = "TICKSHARD_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// A cluster's PostgreSQL, as in postgres://user@host/database. Put a URL with a password in the variable
    // It is read later, since clap would quote one that is wrong.
    #[arg(long, env = "TICKSHARD_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,
}

impl StoreArgs {
    fn apply(self, config: &mut Config) -> Result<(), Error> {
        let database =
            self.store.map(|url| config::Database::read(&url, Path::new(""))).transpose();
        config.database = database
            .map_err(|problem| Error::system("--store", problem))?
            .or(config.database.take());
        self.data.into_iter().for_each(|data| config.data = data);
        Ok(())
    }
}

fn variable<T>(name: &str, check: fn(&str) -> Result<T, String>) -> Result<Option<T>, Error> {
    let value = std::env::var_os(name).map(|value| check(&value.to_string_lossy()));
    value.transpose().map_err(|problem| Error::system(name, problem))
}

/// Runs the `tickshard` command line with this process's arguments.
pub fn main() -> ExitCode {
    main_with(Rules::default())
}

/// Like [`main`], with rules of your own.
pub fn main_with(rules: Rules) -> ExitCode {
    let rules = rules.over(demo::rules());
    rules::keep_panics_off_stderr();
    if let Err(error) = arguments::refuse_stray_passwords() {
        return fail(error);
    }
    let Cli { command, log } = Cli::parse();
    let flush_on_drop = log.start();

    let outcome = match command {
        Command::Serve(serve) => serve.run(rules),
        Command::Ticket(ticket) => ticket.run(),
        Command::Load(load) => load.run(&rules),
        Command::Check(check) => check.run(&rules),
        Command::Replay(replay) => replay.run(&rules),
        Command::Simulate(simulate) => simulate.run(),
        Command::Tune(tune) => tune.run(),
        Command::Import(import) => import.run(),
    };
    drop(flush_on_drop);
    outcome.unwrap_or_else(fail)
}

fn fail(error: Error) -> ExitCode {
    print_diagnostic("error", error);
    ExitCode::from(2)
}

fn print_report(report: &crate::tools::bots::Report, json: bool) -> Result<ExitCode, Error> {
    print(if json { report.json().to_string() } else { report.table() })?;
    Ok(if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn shard_count() -> clap::builder::RangedU64ValueParser<usize> {
    (1..=u64::from(crate::config::MAX_SHARDS)).into()
}
