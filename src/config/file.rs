//! The config file: from TOML to a [`Config`], with errors that name the file and the key.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use jsonwebtoken::DecodingKey;
use serde::Deserialize;

use super::scenes::{Row, SceneTable};
use super::value::{self, Mistake, Texts, Within};
use super::{Config, Io, Limits, MAX_SHARDS, RoomSettings, check};
use crate::text::{self, FileError};

const DEMO_WORLD: &str = include_str!("../demo/world.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, deserialize_with = "value::address")]
    listen: Option<SocketAddr>,
    #[serde(default, deserialize_with = "value::address")]
    admin: Option<SocketAddr>,
    advertise: Option<String>,
    shards: Option<Within<1, MAX_SHARDS>>,
    #[serde(default, deserialize_with = "value::word")]
    io: Io,
    admin_token: Option<Texts>,
    ticket_secret: Option<Texts>,
    ticket_public_key: Option<Texts>,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    scenes: Vec<Row>,
    #[serde(default)]
    rooms: BTreeMap<String, RoomSettings>,
}

/// Reads `text`, which came from `path`.
pub fn parse(path: &Path, text: &str) -> Result<Config, FileError> {
    let mut file = deserialize(path, text)?;
    let demo = deserialize(Path::new("the demo world"), DEMO_WORLD)?;
    if file.scenes.is_empty() {
        file.scenes = demo.scenes;
    }
    if file.rooms.is_empty() {
        file.rooms = demo.rooms;
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let located = |it: Mistake| FileError::new(path, format_args!("`{}`: {}", it.key, it.problem));
    file.resolve(folder).map_err(located)
}

/// The library's own message would quote the line, which may hold a secret.
fn deserialize(path: &Path, text: &str) -> Result<File, FileError> {
    let located = |error: &toml::de::Error, key: String| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
        let line = before.matches('\n').count() + 1;
        FileError::at_line(path, line, format_args!("{key}{}", error.message()))
    };
    let document = toml::Deserializer::parse(text).map_err(|it| located(&it, String::new()))?;
    serde_path_to_error::deserialize(document)
        .map_err(|error| located(error.inner(), format!("`{}`: ", error.path())))
}

impl File {
    fn resolve(self, folder: &Path) -> Result<Config, Mistake> {
        let checked = |key, texts: Vec<String>, check: fn(&str) -> Result<String, String>| {
            let checked: Result<Vec<_>, _> = texts.iter().map(|text| check(text)).collect();
            checked.map_err(|problem| Mistake::new(key, problem))
        };
        let public_keys = Texts::list(self.ticket_public_key).into_iter().map(|name| {
            public_key(&folder.join(name)).map_err(|it| Mistake::new("ticket_public_key", it.0))
        });
        let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        Ok(Config {
            listen: self.listen.unwrap_or(loopback(7400)),
            admin: self.admin.unwrap_or(loopback(7401)),
            advertise: checked("advertise", Vec::from_iter(self.advertise), check::advertise)?
                .pop(),
            shards: self.shards.map(|it| it.0 as usize),
            io: self.io,
            admin_tokens: checked(
                "admin_token",
                Texts::list(self.admin_token),
                check::admin_token,
            )?,
            ticket_secrets: checked(
                "ticket_secret",
                Texts::list(self.ticket_secret),
                check::ticket_secret,
            )?,
            ticket_public_keys: public_keys.collect::<Result<_, _>>()?,
            limits: self.limits,
            scenes: SceneTable::new(&self.scenes)?,
            rooms: self.rooms,
        })
    }
}

fn public_key(path: &Path) -> Result<DecodingKey, FileError> {
    let pem = text::read(path)?;
    let key = DecodingKey::from_ed_pem(pem.as_bytes()).ok().filter(|_| !pem.contains("PRIVATE"));
    let problem = "expected an Ed25519 public key in PEM, as `openssl pkey -pubout` writes it";
    key.ok_or_else(|| FileError::new(path, problem))
}
