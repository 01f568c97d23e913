//! Checks the credential of a login: a ticket's signature, audience, issuer and times.

use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation};
use tickshard_proto::ZoneId;
use tickshard_proto::wire::{self, Reason, Refusal, login::Credential};

use super::claims::Claims;
use crate::base::account::{Account, NOBODY};
use crate::base::text::StrictJson;
use crate::config::{Config, PublicKey};
use crate::messages::Identity;
use crate::world::admission::Rights;

/// How many seconds the backend's clock may differ from the server's.
const LEEWAY_S: f64 = 30.0;
/// The most signatures that are checked for one ticket that names no key.
const MOST_TRIES: usize = 32;
const NOT_SIGNED: &str =
    "the ticket is not signed with a key of this server, by HS256, RS256, ES256 or EdDSA";

/// What came of fetching `ticket_jwks_url`.
pub enum FetchedKeys {
    Fresh(Vec<PublicKey>),
    /// `saved` has the keys that were last fetched, perhaps by an earlier run.
    Failed {
        saved: Vec<PublicKey>,
    },
}

/// What a ticket is checked against.
pub struct TicketVerifier {
    /// In development mode no signature is checked.
    is_development: bool,
    secrets: Vec<DecodingKey>,
    /// The keys from the config's files, and those from its address.
    own_keys: Vec<PublicKey>,
    fetched_keys: Vec<PublicKey>,
    audiences: Vec<String>,
    issuers: Vec<String>,
}

impl TicketVerifier {
    pub fn new(config: &Config) -> Self {
        let secrets = config.ticket_secrets.iter().map(|secret| {
            DecodingKey::from_secret(secret.as_bytes()).expect("the config has no empty secret")
        });
        Self {
            is_development: config.is_development(),
            secrets: secrets.collect(),
            own_keys: config.ticket_public_keys.clone(),
            fetched_keys: Vec::new(),
            audiences: config.ticket_audiences.clone(),
            issuers: config.ticket_issuers.clone(),
        }
    }

    /// A key that the provider has withdrawn stops working. After a failure, all keys stay.
    pub fn handle_fetch(&mut self, fetched: FetchedKeys) {
        match fetched {
            FetchedKeys::Fresh(keys) => self.fetched_keys = keys,
            FetchedKeys::Failed { saved } if self.fetched_keys.is_empty() => {
                self.fetched_keys = saved
            }
            FetchedKeys::Failed { .. } => {}
        }
    }

    /// Whether a ticket was refused because it names a public key that this server does not have.
    pub fn lacks_key(&self, ticket: &str, refusal: &Refusal) -> bool {
        refusal.detail == NOT_SIGNED
            && jsonwebtoken::decode_header(ticket.trim()).is_ok_and(|header| {
                matches!(header.alg, Algorithm::RS256 | Algorithm::ES256 | Algorithm::EdDSA)
                    && !self.public_keys().any(|key| key.kid.is_some() && key.kid == header.kid)
            })
    }

    /// Returns who a login is from, and what is vouched for of that player. If the store has to give
    /// the player its number, it is `NOBODY` until then.
    pub fn check(
        &self,
        credential: Option<&Credential>,
        since_1970: Duration,
    ) -> Result<(Identity, Rights), Refusal> {
        let claims = match credential {
            Some(Credential::Ticket(ticket)) => self.decode(ticket.trim())?,
            Some(&Credential::Development(wire::DevelopmentLogin { zone, player }))
                if self.is_development =>
            {
                return Ok(with_no_rights(zone, player.into()));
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
        let account = claims.sub.or_else(|| claims.uid.as_str()?.parse().ok());
        let account =
            account.ok_or_else(|| bad("the ticket has no `sub`, which is the player's id"))?;
        let guild = claims.guild.map(|guild| guild.parse()).transpose();
        let guild = guild.map_err(|_| bad("`guild` must be a guild id in decimal"))?;
        let (identity, mut rights) = with_no_rights(claims.zone.unwrap_or(1), account);
        (rights.guild, rights.signed.name) = (guild, claims.name.unwrap_or_default());
        for (key, value) in claims.attrs.into_iter().flatten() {
            rights.set_attribute(key, Some(value));
        }
        for (key, value) in claims.private.into_iter().flatten() {
            rights.set_private(key, Some(value));
        }
        rights.check_private()?;
        Ok((identity, rights))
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

    /// Checks the signature against each key that may have made it, and reads the claims.
    fn decode(&self, ticket: &str) -> Result<Claims, Refusal> {
        let unreadable = |error: jsonwebtoken::errors::Error| bad(format!("not a ticket: {error}"));
        let read = |StrictJson(claims)| {
            serde_path_to_error::deserialize(claims)
                .map_err(|error| bad(format!("in the ticket: {error}")))
        };
        if self.is_development {
            return read(
                jsonwebtoken::dangerous::insecure_decode_claims(ticket).map_err(unreadable)?,
            );
        }
        let header = jsonwebtoken::decode_header(ticket).map_err(unreadable)?;
        // `check` validates the claims itself. The library would read the system's clock, and its
        // refusals do not tell the user what to set.
        let mut validation = Validation::new(header.alg);
        (validation.validate_exp, validation.validate_aud) = (false, false);
        validation.required_spec_claims.clear();
        for key in self.keys_for(&header).take(MOST_TRIES) {
            match jsonwebtoken::decode(ticket, key, &validation) {
                Ok(token) => return read(token.claims),
                Err(error) if matches!(error.kind(), ErrorKind::InvalidSignature) => {}
                Err(error) => return Err(unreadable(error)),
            }
        }
        Err(bad(NOT_SIGNED))
    }

    /// Only the secrets are for HS256. A public key has to have the ticket's algorithm, and its `kid`
    /// if both have one.
    fn keys_for<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        let secrets = self.secrets.iter().filter(|_| header.alg == Algorithm::HS256);
        let public = self.public_keys().filter(|key| {
            let kids = key.kid.as_ref().zip(header.kid.as_ref());
            key.algorithm == header.alg && kids.is_none_or(|(own, named)| own == named)
        });
        secrets.chain(public.map(|key| &key.key))
    }

    fn public_keys(&self) -> impl Iterator<Item = &PublicKey> {
        self.own_keys.iter().chain(&self.fetched_keys)
    }
}

fn with_no_rights(zone: u32, account: Account) -> (Identity, Rights) {
    let own = account.own_number();
    let rights = Rights { account: own.is_none().then_some(account), ..Rights::default() };
    (Identity { zone: ZoneId(zone), player: own.unwrap_or(NOBODY) }, rights)
}

fn bad(detail: impl Into<String>) -> Refusal {
    Refusal::new(Reason::BadTicket, detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXPIRY: Duration = Duration::from_secs(1_800_000_000);
    const ZONE: ZoneId = ZoneId(2);

    fn config(secret: char, more: &str) -> Config {
        let secret = secret.to_string().repeat(32);
        Config::from_toml(&format!("ticket_secret = '{secret}'\n{more}")).unwrap()
    }

    /// Logs in to `server` with a ticket of `backend`, `late_s` seconds after it has expired.
    fn log_in(backend: &Config, server: &Config, late_s: u64) -> Result<ZoneId, Reason> {
        let ticket = Credential::Ticket(Claims::new(2, 42.into(), EXPIRY).sign(backend).unwrap());
        let now = EXPIRY + Duration::from_secs(late_s);
        let checked = TicketVerifier::new(server).check(Some(&ticket), now);
        checked.map(|(identity, _)| identity.zone).map_err(|refusal| refusal.reason())
    }

    #[test]
    fn a_ticket_is_good_until_the_leeway_has_passed() {
        let config = config('a', "");
        assert_eq!(log_in(&config, &config, 30), Ok(ZONE));
        assert_eq!(log_in(&config, &config, 31), Err(Reason::TicketExpired));
    }

    #[test]
    fn a_ticket_needs_the_servers_key_audience_and_issuer() {
        let server = config('a', "ticket_audience = 'game'\nticket_issuer = 'shop'");
        assert_eq!(log_in(&server, &server, 0), Ok(ZONE));
        for backend in [
            config('b', "ticket_audience = 'game'\nticket_issuer = 'shop'"),
            config('a', "ticket_audience = 'chat'\nticket_issuer = 'shop'"),
            config('a', "ticket_audience = 'game'"),
        ] {
            assert_eq!(log_in(&backend, &server, 0), Err(Reason::BadTicket));
        }
    }
}
