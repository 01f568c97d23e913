//! The flags and environment variables that several commands share, and how each overrides the
//! config file.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::RangedU64ValueParser;

use crate::config::{self, check};
use crate::{Config, Error, ErrorKind};

const GAME_CONFIG: &str = "tickshard.toml";

/// Where a command finds the settings and the secrets.
#[derive(Args)]
pub struct ConfigArgs {
    /// A TOML file. Flags beat TICKSHARD_* variables, which beat the file [default: ./tickshard.toml, if it is there]
    #[arg(long, env = "TICKSHARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArgs {
    pub fn file(&self) -> Option<&Path> {
        self.config
            .as_deref()
            .or_else(|| Some(Path::new(GAME_CONFIG)).filter(|file| file.is_file()))
    }

    /// The config, and the folder that it is in, for a command that makes no sense without a game.
    pub fn game(&self) -> Result<(&Path, &Path), Error> {
        let problem = "there is no tickshard.toml here; go to a game's folder, or make one with `tickshard new`";
        let file = self.file().ok_or_else(|| Error::of(ErrorKind::Invalid, problem))?;
        Ok((file, file.parent().unwrap_or(Path::new(""))))
    }

    pub fn load(&self) -> Result<Config, Error> {
        with_variables(self.file().map_or_else(|| Ok(Config::default()), Config::load)?)
    }
}

/// Applies the variables that have no flag. Secrets have none, since any user of a host can read a
/// command line.
pub fn with_variables(mut config: Config) -> Result<Config, Error> {
    if let Some(secret) = variable("TICKSHARD_TICKET_SECRET", check::ticket_secret)? {
        config.ticket_secrets = vec![secret];
    }
    if let Some(token) = variable("TICKSHARD_ADMIN_TOKEN", check::admin_token)? {
        config.admin_tokens = vec![token];
    }
    if let Some(token) = variable("TICKSHARD_METRICS_TOKEN", check::admin_token)? {
        config.metrics_tokens = vec![token];
    }
    if let Some(name) = variable("TICKSHARD_TICKET_AUDIENCE", check::ticket_party)? {
        config.ticket_audiences = vec![name];
    }
    if let Some(name) = variable("TICKSHARD_TICKET_ISSUER", check::ticket_party)? {
        config.ticket_issuers = vec![name];
    }
    if let Some(key) = variable("TICKSHARD_WEBHOOK_SECRET", check::webhook_secret)? {
        config.webhook.keys = vec![key];
    }
    config.webhook.url =
        variable("TICKSHARD_WEBHOOK_URL", check::webhook_url)?.or(config.webhook.url);
    config.webhook.ask_url =
        variable("TICKSHARD_WEBHOOK_ASK_URL", check::webhook_url)?.or(config.webhook.ask_url);
    config.ticket_jwks_url =
        variable("TICKSHARD_TICKET_JWKS_URL", check::jwks_url)?.or(config.ticket_jwks_url);
    Ok(config)
}

#[derive(Args)]
pub struct ShardArgs {
    /// Shard threads, each pinned to a core while cores last [default: one per core]
    #[arg(long, env = "TICKSHARD_SHARDS", value_name = "N", value_parser = shard_count())]
    shards: Option<usize>,
    /// The shards' cores, as in 2-7,10 [default: the usable ones, physical cores before hyperthreads]
    #[arg(long, env = "TICKSHARD_CORES", value_name = "LIST")]
    cores: Option<config::CoreList>,
}

impl ShardArgs {
    pub fn apply(self, config: &mut Config) {
        config.shards = self.shards.or(config.shards);
        config.cores = self.cores.or(config.cores.take());
    }
}

#[derive(Args)]
pub struct StoreArgs {
    /// The folder for the store and the replays [default: ./tickshard-data]
    #[arg(long, env = "TICKSHARD_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// A cluster's PostgreSQL, as in postgres://user@host/database. Put a URL with a password in the variable
    // `apply` parses the URL, since clap would quote a wrong one in its error, password and all.
    #[arg(long, env = "TICKSHARD_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,
}

impl StoreArgs {
    pub fn apply(self, config: &mut Config) -> Result<(), Error> {
        let database =
            self.store.map(|url| config::Database::read(&url, Path::new(""))).transpose();
        config.database = database
            .map_err(|problem| Error::caused(ErrorKind::Invalid, "--store", problem))?
            .or(config.database.take());
        if let Some(data) = self.data {
            config.data = data;
        }
        Ok(())
    }
}

/// Reads an environment variable through `parse`. An error names the variable.
pub fn variable<T>(name: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, Error> {
    let value = std::env::var_os(name).map(|value| parse(&value.to_string_lossy()));
    value.transpose().map_err(|problem| Error::caused(ErrorKind::Invalid, name, problem))
}

pub fn shard_count() -> RangedU64ValueParser<usize> {
    (1..=u64::from(config::MAX_SHARDS)).into()
}
