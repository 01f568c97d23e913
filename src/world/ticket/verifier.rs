//! Checks the credential of a login: a ticket's signature, audience, issuer and times.

use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use tickshard_proto::wire::{self, Reason, Refusal, login::Credential};
use tickshard_proto::{PlayerId, ZoneId};

use super::claims::Claims;
use crate::base::text::StrictJson;
use crate::config::Config;
use crate::messages::Identity;

/// How many seconds the backend's clock may differ from the server's.
const LEEWAY_S: f64 = 30.0;

/// What a ticket is checked against.
pub struct TicketVerifier {
    /// Every key that a ticket may be signed with. With none, the server is in development mode.
    keys: Vec<(DecodingKey, Validation)>,
    audiences: Vec<String>,
    issuers: Vec<String>,
}

impl TicketVerifier {
    pub fn new(config: &Config) -> Self {
        let secrets = config.ticket_secrets.iter().map(|secret| {
            let key = DecodingKey::from_secret(secret.as_bytes());
            (key.expect("the config has no empty secret"), Algorithm::HS256)
        });
        let public = config.ticket_public_keys.iter().map(|key| (key.clone(), Algorithm::EdDSA));
        let keys = secrets.chain(public).map(|(key, algorithm)| {
            // `check` validates the claims itself. The library would read the system's clock, and its
            // refusals do not tell the user what to set.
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

    /// Returns who a login is from, the signed part of its profile, and its guild.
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
                .map(|(key, attribute)| (key, attribute.into()))
                .collect(),
            ..Default::default()
        };
        Ok((Identity { zone: ZoneId(claims.zone), player: PlayerId(player) }, signed, guild))
    }

    /// Refuses a ticket that names only other audiences (RFC 7519), and one that names none if this
    /// server has an audience (RFC 8725).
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

    /// Checks the signature against each key in turn, and reads the claims.
    fn decode(&self, ticket: &str) -> Result<Claims, Refusal> {
        let unreadable = |error: jsonwebtoken::errors::Error| bad(format!("not a ticket: {error}"));
        let read = |StrictJson(claims)| {
            serde_path_to_error::deserialize(claims)
                .map_err(|error| bad(format!("in the ticket: {error}")))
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

#[cfg(test)]
mod tests {
    use super::*;

    const EXPIRY: Duration = Duration::from_secs(1_800_000_000);
    const PLAYER: Identity = Identity { zone: ZoneId(2), player: PlayerId(42) };

    fn config(secret: char, more: &str) -> Config {
        let secret = secret.to_string().repeat(32);
        Config::from_toml(&format!("ticket_secret = '{secret}'\n{more}")).unwrap()
    }

    /// Logs in to `server` with a ticket of `backend`, `late_s` seconds after it has expired.
    fn log_in(backend: &Config, server: &Config, late_s: u64) -> Result<Identity, Reason> {
        let ticket = Credential::Ticket(Claims::new(PLAYER, EXPIRY).sign(backend).unwrap());
        let now = EXPIRY + Duration::from_secs(late_s);
        let checked = TicketVerifier::new(server).check(Some(ticket), now);
        checked.map(|(identity, ..)| identity).map_err(|refusal| refusal.reason())
    }

    #[test]
    fn a_ticket_is_good_until_the_leeway_has_passed() {
        let config = config('a', "");
        assert_eq!(log_in(&config, &config, 30), Ok(PLAYER));
        assert_eq!(log_in(&config, &config, 31), Err(Reason::TicketExpired));
    }

    #[test]
    fn a_ticket_needs_the_servers_key_audience_and_issuer() {
        let server = config('a', "ticket_audience = 'game'\nticket_issuer = 'shop'");
        assert_eq!(log_in(&server, &server, 0), Ok(PLAYER));
        for backend in [
            config('b', "ticket_audience = 'game'\nticket_issuer = 'shop'"),
            config('a', "ticket_audience = 'chat'\nticket_issuer = 'shop'"),
            config('a', "ticket_audience = 'game'"),
        ] {
            assert_eq!(log_in(&backend, &server, 0), Err(Reason::BadTicket));
        }
    }
}
