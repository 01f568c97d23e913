//! Fetching the keys at `ticket_jwks_url`. The last set is kept in the data folder, so that a server
//! which starts while the provider is down still lets players in.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};

use super::outbound;
use crate::config::{Config, PublicKey, public_keys};
use crate::world::FetchedKeys;

/// Logins may be waiting, and a client gives up after 5 s.
const TIMEOUT: Duration = Duration::from_secs(3);
const SET_BYTES: u64 = 256 * 1024;

pub fn fetch(config: &Config) -> FetchedKeys {
    let url = config.ticket_jwks_url.as_deref().expect("the world fetches only with an address");
    let copy = copy_path(&config.data, url);
    match download(url).and_then(|json| Ok((public_keys::from_jwks(&json)?, json))) {
        Ok((keys, json)) => {
            if keys.is_empty() {
                tracing::warn!("`ticket_jwks_url` has no key for RS256, ES256 or EdDSA");
            }
            if let Err(error) = save(&copy, &json) {
                tracing::warn!(%error, "cannot keep a copy of the keys at `ticket_jwks_url`");
            }
            FetchedKeys::Fresh(keys)
        }
        Err(error) => {
            tracing::warn!(error, "cannot fetch `ticket_jwks_url`; the last keys stay in use");
            FetchedKeys::Failed { saved: read_copy(&copy).unwrap_or_default() }
        }
    }
}

fn download(url: &str) -> Result<String, String> {
    let request = outbound::agent(0).get(url).config().timeout_global(Some(TIMEOUT)).build();
    let mut response = request.call().map_err(|error| error.to_string())?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    let body = response.body_mut().with_config().limit(SET_BYTES);
    body.read_to_string().map_err(|error| error.to_string())
}

/// The name depends on the address, so that a server never trusts the keys of its last provider.
fn copy_path(data: &Path, url: &str) -> PathBuf {
    let hash = BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, url.as_bytes()).as_ref()[..12]);
    data.join(format!("jwks-{hash}.json"))
}

fn save(path: &Path, json: &str) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().expect("it is in a folder"))?;
    draft.write_all(json.as_bytes())?;
    Ok(draft.persist(path).map(drop)?)
}

fn read_copy(path: &Path) -> Option<Vec<PublicKey>> {
    public_keys::from_jwks(&std::fs::read_to_string(path).ok()?).ok()
}
