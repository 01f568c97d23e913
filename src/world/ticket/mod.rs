//! Tickets: the JWTs with which a studio's backend vouches for a login.

mod forms;

use std::collections::BTreeMap;
use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize, Serializer};
use tickshard_proto::wire::{self, Reason, Refusal, attribute, login::Credential};
use tickshard_proto::{PlayerId, ZoneId};

use crate::Error;
use crate::base::text::StrictJson;
use crate::config::Config;
use crate::messages::Identity;

/// For a backend whose clock differs from the server's.
const LEEWAY_S: f64 = 30.0;

/// What a ticket says. Times are seconds since 1970.
#[derive(Default, Serialize, Deserialize)]
pub struct Claims {
    pub sub: String,
    #[serde(deserialize_with = "forms::zone")]
    pub zone: u32,
    #[serde(default, deserialize_with = "forms::time", serialize_with = "whole_seconds")]
    pub exp: Option<f64>,
    #[serde(default, deserialize_with = "forms::time", skip_serializing)]
    pub nbf: Option<f64>,
    /// A ticket that is signed here gets this and `iss` from the config.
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
}

fn whole_seconds<S: Serializer>(time: &Option<f64>, out: S) -> Result<S::Ok, S::Error> {
    time.map(|seconds| seconds as u64).serialize(out)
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
            exp: Some(expires.as_secs_f64()),
            ..Self::default()
        }
    }

    /// Signs with the config's first secret, for its first audience and as its first issuer.
    pub fn sign(&self, config: &Config) -> Result<String, Error> {
        let secret = config.signing_secrets().next().ok_or_else(|| {
            Error::new(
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
            .map_err(|error| Error::system("cannot sign the ticket", error))
    }
}

/// What a ticket is checked against.
pub struct Keys {
    /// Every key that it may be signed with. With none, the server is in development mode.
    keys: Vec<(DecodingKey, Validation)>,
    audiences: Vec<String>,
    issuers: Vec<String>,
}

impl Keys {
    pub fn new(config: &Config) -> Self {
        let secrets = config.ticket_secrets.iter().map(|secret| {
            let key = DecodingKey::from_secret(secret.as_bytes());
            (key.expect("the config has no empty secret"), Algorithm::HS256)
        });
        let public = config.ticket_public_keys.iter().map(|key| (key.clone(), Algorithm::EdDSA));
        let keys = secrets.chain(public).map(|(key, algorithm)| {
            // The library would read the clock, and its refusals do not say what to set.
            let mut validation = Validation::new(algorithm);
            (validation.validate_exp, validation.validate_aud) = (false, false);
            validation.required_spec_claims.clear();
            (key, validation)
        });
        Self {
            keys: keys.collect(),
            audiences: config.ticket_audiences.clone(),
            issuers: config.ticket_issuers.clone(),
        }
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
                if self.keys.is_empty() =>
            {
                let identity = Identity { zone: ZoneId(zone), player: PlayerId(player) };
                return Ok((identity, wire::Profile::default(), None));
            }
            _ => return Err(bad("this server takes only logins with a ticket")),
        };
        self.check_audience(&claims.aud)?;
        self.check_issuer(claims.iss.as_str())?;
        let now = since_1970.as_secs_f64();
        let expires = claims.exp.ok_or_else(|| bad("`exp` must be seconds since 1970"))?;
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

    /// RFC 7519 has a ticket for other audiences refused, and RFC 8725 one for none where one is set.
    fn check_audience(&self, named: &[String]) -> Result<(), Refusal> {
        match named.first() {
            _ if named.iter().any(|name| self.audiences.contains(name)) => Ok(()),
            None if self.audiences.is_empty() => Ok(()),
            None => Err(bad("the ticket has no `aud`; give it the server's `ticket_audience`")),
            Some(name) => Err(bad(format!(
                "the ticket's `aud` is `{name:.100}`; if that means this server, set `ticket_audience` to it"
            ))),
        }
    }

    fn check_issuer(&self, named: Option<&str>) -> Result<(), Refusal> {
        let is_known = self.issuers.iter().any(|issuer| Some(issuer.as_str()) == named);
        match named {
            _ if is_known || self.issuers.is_empty() => Ok(()),
            None => Err(bad("the ticket has no `iss`; give it the server's `ticket_issuer`")),
            Some(name) => Err(bad(format!(
                "the ticket's `iss` is `{name:.100}`; if that is your backend, add it to `ticket_issuer`"
            ))),
        }
    }

    fn decode(&self, ticket: &str) -> Result<Claims, Refusal> {
        let unreadable = |error: jsonwebtoken::errors::Error| bad(format!("not a ticket: {error}"));
        let read = |StrictJson(claims)| {
            serde_path_to_error::deserialize(claims)
                .map_err(|it| bad(format!("in the ticket: {it}")))
        };
        if self.keys.is_empty() {
            return read(
                jsonwebtoken::dangerous::insecure_decode_claims(ticket).map_err(unreadable)?,
            );
        }
        for (key, validation) in &self.keys {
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
