//! What a ticket says, and how this server signs one for the command line and the bots.

use std::collections::BTreeMap;
use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::{Deserialize, Serialize, Serializer};
use tickshard_proto::profile::Attribute;

use super::forms;
use crate::base::account::Account;
use crate::config::Config;
use crate::{Error, ErrorKind};

/// What a ticket says. Times are seconds since 1970.
#[derive(Default, Serialize, Deserialize)]
pub struct Claims {
    pub sub: Option<Account>,
    /// Nakama's tokens have this in place of `sub`. In any other it may be anything.
    #[serde(default, skip_serializing)]
    pub uid: serde_json::Value,
    #[serde(default, deserialize_with = "forms::zone")]
    pub zone: Option<u32>,
    #[serde(default, deserialize_with = "forms::time", serialize_with = "whole_seconds")]
    pub exp: Option<f64>,
    #[serde(default, deserialize_with = "forms::time", skip_serializing)]
    pub nbf: Option<f64>,
    /// [`Claims::sign`] takes `aud` and `iss` from the config, and not from these two fields.
    #[serde(default, deserialize_with = "forms::names", skip_serializing)]
    pub aud: Vec<String>,
    #[serde(default, skip_serializing)]
    pub iss: serde_json::Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, deserialize_with = "forms::guild", skip_serializing_if = "Option::is_none")]
    pub guild: Option<String>,
    #[serde(default, deserialize_with = "forms::attributes")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attrs: Option<BTreeMap<String, Attribute>>,
    #[serde(default, deserialize_with = "forms::attributes")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<BTreeMap<String, Attribute>>,
}

fn whole_seconds<S: Serializer>(time: &Option<f64>, out: S) -> Result<S::Ok, S::Error> {
    time.map(|seconds| seconds as u64).serialize(out)
}

impl Claims {
    pub fn new(zone: u32, account: Account, expires: Duration) -> Self {
        Self {
            sub: Some(account),
            zone: Some(zone),
            exp: Some(expires.as_secs_f64()),
            ..Self::default()
        }
    }

    /// Signs with the config's first secret, for its first audience and as its first issuer.
    pub fn sign(&self, config: &Config) -> Result<String, Error> {
        let secret = config.signing_secrets().next().ok_or_else(|| {
            Error::of(
                ErrorKind::Invalid,
                "the config has only public keys, and signing a ticket takes a `ticket_secret`",
            )
        })?;
        let mut claims = serde_json::json!(self);
        for (claim, names) in [("aud", &config.ticket_audiences), ("iss", &config.ticket_issuers)] {
            if let Some(name) = names.first() {
                claims[claim] = name.as_str().into();
            }
        }
        EncodingKey::from_secret(secret.as_bytes())
            .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key))
            .map_err(|error| Error::caused(ErrorKind::Invalid, "cannot sign the ticket", error))
    }
}
