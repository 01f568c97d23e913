//! Settings that a server refuses to start with, or warns of.

use std::net::SocketAddr;

use crate::base::error::ErrorKind;
use crate::world::command::CommandError;
use crate::{Config, Error};

/// Refuses settings that do not go together, such as opening to the network what nothing guards.
pub(crate) fn check(config: &Config) -> Result<(), Error> {
    // A provider signs the tokens of all its customers with the same keys.
    let lacks_a_party = config.ticket_issuers.is_empty() || config.ticket_audiences.is_empty();
    if config.ticket_jwks_url.is_some() && lacks_a_party {
        return Err(Error::of(
            ErrorKind::Invalid,
            "`ticket_jwks_url` needs `ticket_issuer` and `ticket_audience`, or else the provider's tokens for any other app would log in",
        ));
    }
    let posts = config.webhook.url.is_some() || config.webhook.ask_url.is_some();
    if posts && config.webhook.keys.is_empty() {
        return Err(Error::of(
            ErrorKind::Invalid,
            "the webhook has no secret to sign with: set `webhook.secret` (TICKSHARD_WEBHOOK_SECRET)",
        ));
    }
    if config.metrics_tokens.iter().any(|token| config.admin_tokens.contains(token)) {
        return Err(Error::of(
            ErrorKind::Invalid,
            "`metrics_token` is an admin token too, and so could do everything: give it a value of its own",
        ));
    }
    if config.drain_to.is_some()
        && config.database.is_none()
        && config.signing_secrets().next().is_none()
    {
        return Err(Error::caused(ErrorKind::Invalid, "drain_to", CommandError::CannotRedirect));
    }
    let (listen, admin) = (config.listen, config.admin);
    if exposed(listen) && config.is_development() {
        return Err(Error::of(
            ErrorKind::Invalid,
            format!(
                "cannot listen on {listen} in development mode, where anyone may log in as anyone: \
             use a loopback address, or set `ticket_secret` (TICKSHARD_TICKET_SECRET)"
            ),
        ));
    }
    if exposed(admin) && config.admin_tokens.is_empty() {
        return Err(Error::of(
            ErrorKind::Invalid,
            format!(
                "cannot serve the API on {admin} with no token: \
             use a loopback address, or set `admin_token` (TICKSHARD_ADMIN_TOKEN)"
            ),
        ));
    }
    if listen.ip().is_unspecified() && config.advertise.is_none() && config.database.is_some() {
        return Err(Error::of(
            ErrorKind::Invalid,
            format!(
                "other hosts cannot send players to {listen}: give this one's public address in --advertise"
            ),
        ));
    }
    if exposed(listen) && config.tls.is_none() && !config.tls_elsewhere {
        return Err(Error::of(
            ErrorKind::Invalid,
            format!(
                "cannot listen on {listen} with no certificate, since tickets and seat tokens would cross in \
             clear: set `tls.certificate` and `tls.key`, or if a proxy or a private network protects \
             the way, `tls.elsewhere = true` (--tls-elsewhere)"
            ),
        ));
    }
    Ok(())
}

pub(super) fn warn(config: &Config) {
    let listen = config.listen;
    if config.is_development() {
        tracing::warn!(
            "development mode: there is no ticket secret, so anyone may log in as anyone"
        );
    }
    if listen.ip().is_unspecified() && config.advertise.is_none() {
        tracing::warn!(
            "seat tokens will name {listen}, which other hosts cannot reach: set `advertise`"
        );
    }
}

fn exposed(address: SocketAddr) -> bool {
    !address.ip().to_canonical().is_loopback()
}
