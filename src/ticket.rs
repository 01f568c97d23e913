//! Tickets: the JWTs with which a studio's backend vouches for a login.

use std::collections::BTreeMap;
use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use tickshard_proto::wire::{self, Reason, Refusal, attribute, login::Credential};
use tickshard_proto::{PlayerId, ZoneId};

use crate::Error;
use crate::channel::Identity;
use crate::config::Config;

/// For a backend whose clock differs from the server's.
const LEEWAY_S: f64 = 30.0;

/// What a ticket says. Times are seconds since 1970.
#[derive(Default, Serialize, Deserialize)]
pub struct Claims {
    pub sub: String,
    pub zone: u32,
    pub exp: serde_json::Value,
    #[serde(default, skip_serializing)]
    pub nbf: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guild: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attrs: Option<BTreeMap<String, Attribute>>,
}

#[derive(Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(untagged, expecting = "each of `attrs` must be a number, a text, true or false")]
pub enum Attribute {
    Integer(i64),
    Number(f64),
    Flag(bool),
    Text(String),
}

impl From<Attribute> for wire::Attribute {
    fn from(attribute: Attribute) -> Self {
        let value = match attribute {
            Attribute::Integer(value) => attribute::Value::Integer(value),
            Attribute::Number(value) => attribute::Value::Number(value),
            Attribute::Flag(value) => attribute::Value::Flag(value),
            Attribute::Text(value) => attribute::Value::Text(value),
        };
        Self { value: Some(value) }
    }
}

impl Claims {
    pub fn new(Identity { zone, player }: Identity, expires: Duration) -> Self {
        Self {
            sub: player.to_string(),
            zone: zone.0,
            exp: expires.as_secs().into(),
            ..Self::default()
        }
    }

    /// Signs with the config's first secret.
    pub fn sign(&self, config: &Config) -> Result<String, Error> {
        let secret = config.signing_secrets().next().ok_or_else(|| {
            Error::new(
                "the config has only public keys, and signing a ticket takes a `ticket_secret`",
            )
        })?;
        EncodingKey::from_secret(secret.as_bytes())
            .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::HS256), self, &key))
            .map_err(|error| Error::system("cannot sign the ticket", error))
    }
}

/// Every key that a ticket may be signed with. With none, the server is in development mode.
pub struct Keys(Vec<(DecodingKey, Validation)>);

impl Keys {
    pub fn new(config: &Config) -> Self {
        let secrets = config.ticket_secrets.iter().map(|secret| {
            let key = DecodingKey::from_secret(secret.as_bytes());
            (key.expect("the config has no empty secret"), Algorithm::HS256)
        });
        let public = config.ticket_public_keys.iter().map(|key| (key.clone(), Algorithm::EdDSA));
        let keys = secrets.chain(public).map(|(key, algorithm)| {
            // The library would read the clock; the times are checked below.
            let mut validation = Validation::new(algorithm);
            (validation.validate_exp, validation.validate_aud) = (false, false);
            validation.required_spec_claims.clear();
            (key, validation)
        });
        Self(keys.collect())
    }

    /// Who a login is from, the part of its profile that is signed, and its guild.
    pub fn check(
        &self,
        credential: Option<Credential>,
        since_1970: Duration,
    ) -> Result<(Identity, wire::Profile, Option<u64>), Refusal> {
        let claims = match credential {
            Some(Credential::Ticket(ticket)) => self.decode(ticket.trim())?,
            Some(Credential::Development(wire::DevelopmentLogin { zone, player }))
                if self.0.is_empty() =>
            {
                let identity = Identity { zone: ZoneId(zone), player: PlayerId(player) };
                return Ok((identity, wire::Profile::default(), None));
            }
            _ => return Err(bad("this server takes only logins with a ticket")),
        };
        let now = since_1970.as_secs_f64();
        let expires = claims.exp.as_f64().ok_or_else(|| bad("`exp` must be seconds since 1970"))?;
        if now > expires + LEEWAY_S {
            let detail = format!("the ticket expired {:.0} s ago", now - expires);
            return Err(Refusal::new(Reason::TicketExpired, detail));
        }
        if claims.nbf.is_some_and(|begins| now < begins - LEEWAY_S) {
            return Err(bad("the ticket's `nbf` is still to come"));
        }
        let player = claims.sub.parse().map_err(|_| bad("`sub` must be a player id in decimal"))?;
        let guild = claims.guild.map(|guild| guild.parse()).transpose();
        let guild = guild.map_err(|_| bad("`guild` must be a guild id in decimal"))?;
        let signed = wire::Profile {
            name: claims.name.unwrap_or_default(),
            attributes: claims
                .attrs
                .into_iter()
                .flatten()
                .map(|(key, it)| (key, it.into()))
                .collect(),
            ..Default::default()
        };
        Ok((Identity { zone: ZoneId(claims.zone), player: PlayerId(player) }, signed, guild))
    }

    fn decode(&self, ticket: &str) -> Result<Claims, Refusal> {
        let unreadable = |error: jsonwebtoken::errors::Error| bad(format!("not a ticket: {error}"));
        let read = |claims: serde_json::Value| {
            serde_path_to_error::deserialize(claims)
                .map_err(|it| bad(format!("in the ticket: {it}")))
        };
        if self.0.is_empty() {
            return read(
                jsonwebtoken::dangerous::insecure_decode_claims(ticket).map_err(unreadable)?,
            );
        }
        for (key, validation) in &self.0 {
            match jsonwebtoken::decode(ticket, key, validation) {
                Ok(token) => return read(token.claims),
                Err(error) => match error.kind() {
                    ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => {}
                    _ => return Err(unreadable(error)),
                },
            }
        }
        Err(bad("the ticket is not signed, by HS256 or EdDSA, with a key of this server"))
    }
}

fn bad(detail: impl Into<String>) -> Refusal {
    Refusal::new(Reason::BadTicket, detail)
}
