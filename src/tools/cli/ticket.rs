//! `tickshard ticket`: signs a login ticket, as a studio's backend would.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use tickshard_proto::profile::Attribute;

use super::options::ConfigArgs;
use super::output::print;
use crate::base::account::Account;
use crate::world::ticket::Claims;
use crate::{Error, ErrorKind, runtime};

const HELP: &str = "\
It signs with the first `ticket_secret` of the config, or with TICKSHARD_TICKET_SECRET.
With neither, the ticket is good for a server in development mode only.
Its `aud` and `iss` are the first `ticket_audience` and `ticket_issuer`, if the config has any, or
TICKSHARD_TICKET_AUDIENCE and TICKSHARD_TICKET_ISSUER.

Examples:
  tickshard ticket --player 42
  tickshard ticket --config game.toml --player 42 --name Ada --attr level=12 --attr title=Knight";

/// Sign a login ticket, for trying things out
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Ticket {
    #[command(flatten)]
    config: ConfigArgs,
    /// The player's id: a number, or any text of up to 128 bytes
    #[arg(long, value_name = "ID", default_value = "1")]
    player: Account,
    /// The player's zone
    #[arg(long, value_name = "ID", default_value_t = 1)]
    zone: u32,
    /// A display name that the client cannot change
    #[arg(long)]
    name: Option<String>,
    /// The guild whose scenes the player may enter
    #[arg(long, value_name = "ID")]
    guild: Option<u64>,
    /// An attribute that the client cannot change; a number, true, false, or else a text
    #[arg(long = "attr", value_name = "KEY=VALUE", value_parser = attribute)]
    attrs: Vec<(String, Attribute)>,
    /// Like --attr, for an attribute that no other player sees
    #[arg(long, value_name = "KEY=VALUE", value_parser = attribute)]
    private: Vec<(String, Attribute)>,
    /// How long the ticket is good for
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    valid_for: u32,
}

impl Ticket {
    pub fn run(self) -> Result<ExitCode, Error> {
        let expires = runtime::since_1970() + Duration::from_secs(self.valid_for.into());
        let claims = Claims {
            name: self.name,
            guild: self.guild.map(|guild| guild.to_string()),
            attrs: by_key("--attr", self.attrs)?,
            private: by_key("--private", self.private)?,
            ..Claims::new(self.zone, self.player, expires)
        };
        print(claims.sign(&self.config.load()?)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn by_key(
    flag: &str,
    given: Vec<(String, Attribute)>,
) -> Result<Option<BTreeMap<String, Attribute>>, Error> {
    let mut attributes = BTreeMap::new();
    for (key, value) in given {
        if attributes.insert(key.clone(), value).is_some() {
            let problem = format!("{flag}: the key {key:?} is given twice");
            return Err(Error::of(ErrorKind::Invalid, problem));
        }
    }
    Ok((!attributes.is_empty()).then_some(attributes))
}

fn attribute(text: &str) -> Result<(String, Attribute), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, as in level=12")?;
    Ok((key.into(), serde_json::from_str(value).unwrap_or_else(|_| Attribute::Text(value.into()))))
}
