//! The config file: from TOML to a [`Config`], with errors that name the file and the key.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::DecodingKey;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, IgnoredAny};
use toml::de::DeTable;
use toml::{Spanned, Value};

use super::reload::FixedKeys;
use super::tables::{PORTAL_LAYOUT, SCENE_LAYOUT, Tables};
use super::value::{self, Texts, Within};
use super::{
    Config, CoreList, Database, EventKind, Findings, Io, Limits, MAX_SHARDS, Retention,
    RoomSettings, Storage, Tls, Webhook, check,
};
use crate::base::text::{self, FileError, Layout, LineIndex, Table};

const DEMO_SCENES: &str = include_str!("../tools/demo/scenes.csv");
const DEMO_PORTALS: &str = include_str!("../tools/demo/portals.csv");

/// The server's keys. They are read apart from the tables, so that a mistake in one hides none in the other.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ServerKeys {
    #[serde(deserialize_with = "value::address")]
    listen: Option<SocketAddr>,
    #[serde(deserialize_with = "value::address")]
    admin: Option<SocketAddr>,
    advertise: Option<String>,
    tls: TlsKeys,
    development_origins: Option<Texts>,
    proxies: Option<Texts>,
    shards: Option<Within<1, MAX_SHARDS>>,
    cores: Option<CoreList>,
    #[serde(deserialize_with = "value::word")]
    io: Io,
    admin_token: Option<Texts>,
    metrics_token: Option<Texts>,
    ticket_secret: Option<Texts>,
    ticket_public_key: Option<Texts>,
    ticket_audience: Option<Texts>,
    ticket_issuer: Option<Texts>,
    data: Option<PathBuf>,
    drain_s: Option<Within<0, 86_400>>,
    drain_to: Option<String>,
    limits: Limits,
    replays: Retention,
    #[serde(deserialize_with = "store_table")]
    store: Storage,
    #[serde(deserialize_with = "webhook_table")]
    webhook: WebhookKeys,
    rooms: BTreeMap<String, RoomSettings>,
    /// These three are split off before. They are here to be listed when a key is not known.
    #[serde(rename = "tables")]
    _tables: IgnoredAny,
    #[serde(rename = "scenes")]
    _scenes: IgnoredAny,
    #[serde(rename = "portals")]
    _portals: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, with `certificate` and `key`")]
struct TlsKeys {
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    elsewhere: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WebhookKeys {
    url: Option<String>,
    secret: Option<Texts>,
    events: Option<Vec<EventKind>>,
}

fn webhook_table<'de, D: Deserializer<'de>>(from: D) -> Result<WebhookKeys, D::Error> {
    table_with(from, "`url` and `secret`")
}

fn store_table<'de, D: Deserializer<'de>>(from: D) -> Result<Storage, D::Error> {
    table_with(from, "`url`")
}

/// The usual error would quote an address in the table's place, which can hold a secret.
fn table_with<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
    keys: &str,
) -> Result<T, D::Error> {
    T::deserialize(from).map_err(|error| match error.to_string().contains("expected struct") {
        true => serde::de::Error::custom(format!("expected a table, with {keys}")),
        false => error,
    })
}

/// Which keys each room type has. Whether they fit its kind is known only once its rules are.
#[derive(Default, Deserialize)]
struct WrittenKeys {
    rooms: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
}

type Document<'a> = Spanned<DeTable<'a>>;
type Records = Vec<Spanned<BTreeMap<String, Value>>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct TableKeys {
    tables: TableFiles,
    scenes: Records,
    portals: Records,
}

impl TableKeys {
    fn has_no_scenes(&self) -> bool {
        self.tables.scenes.is_none() && self.scenes.is_empty()
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct TableFiles {
    scenes: Option<PathBuf>,
    portals: Option<PathBuf>,
}

struct File<'a> {
    path: &'a Path,
    lines: LineIndex,
    findings: Findings,
}

/// Reads `text`, which came from `path`. The config is of use only if there is no problem.
pub fn parse(path: &Path, text: &str) -> (Config, Findings) {
    let mut file = File { path, lines: LineIndex::new(text), findings: Findings::default() };
    let (server, world) = file.split(text);
    let (mut keys, table_keys): (ServerKeys, TableKeys) =
        (file.deserialize(server.clone()), file.deserialize(world));
    let document = || toml::Deserializer::from(server.clone());
    let WrittenKeys { rooms: mut written } =
        Deserialize::deserialize(document()).unwrap_or_default();
    for (name, settings) in &mut keys.rooms {
        settings.written = written.remove(name).unwrap_or_default().into_keys().collect();
    }
    if let (Some(Within(shards)), Some(cores)) = (keys.shards, &keys.cores)
        && let Err(problem) = cores.check_room_for(shards as usize)
    {
        file.findings.problems.push(FileError::new(path, problem).under("shards"));
    }
    let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let config = Config {
        file: None,
        fixed: FixedKeys::of(Deserialize::deserialize(document()).unwrap_or_default()),
        arena_rules: Vec::new(),
        scene_rules: Vec::new(),
        listen: keys.listen.unwrap_or(loopback(7400)),
        admin: keys.admin.unwrap_or(loopback(7401)),
        advertise: file.check("advertise", keys.advertise.map(Texts::One), check::advertise).pop(),
        tls_elsewhere: keys.tls.elsewhere,
        tls: file.tls(keys.tls),
        development_origins: file.check(
            "development_origins",
            keys.development_origins,
            check::origin,
        ),
        proxies: file.check("proxies", keys.proxies, check::proxy),
        shards: keys.shards.map(|it| it.0 as usize),
        cores: keys.cores,
        io: keys.io,
        admin_tokens: file.check("admin_token", keys.admin_token, check::admin_token),
        metrics_tokens: file.check("metrics_token", keys.metrics_token, check::admin_token),
        ticket_secrets: file.check("ticket_secret", keys.ticket_secret, check::ticket_secret),
        ticket_public_keys: file.check("ticket_public_key", keys.ticket_public_key, |name| {
            public_key(&beside(path, name.as_ref())).map_err(|error| error.to_string())
        }),
        ticket_audiences: file.check("ticket_audience", keys.ticket_audience, check::ticket_party),
        ticket_issuers: file.check("ticket_issuer", keys.ticket_issuer, check::ticket_party),
        data: keys.data.map_or_else(|| "tickshard-data".into(), |data| beside(path, &data)),
        database: file
            .check("store.url", keys.store.url.take().map(Texts::One), |url| {
                Database::read(url, &beside(path, Path::new("")))
            })
            .pop(),
        limits: keys.limits,
        retention: keys.replays,
        storage: keys.store,
        webhook: Webhook {
            url: file
                .check("webhook.url", keys.webhook.url.map(Texts::One), check::webhook_url)
                .pop(),
            keys: file.check("webhook.secret", keys.webhook.secret, check::webhook_secret),
            events: keys.webhook.events.unwrap_or(EventKind::ALL.into()),
        },
        drain_within: Duration::from_secs(keys.drain_s.map_or(1800, |it| it.0.into())),
        drain_to: file.check("drain_to", keys.drain_to.map(Texts::One), check::advertise).pop(),
        has_demo_scenes: table_keys.has_no_scenes(),
        tables: Arc::new(file.tables(table_keys)),
        rooms: keys.rooms.into_iter().map(|(name, settings)| (name, Arc::new(settings))).collect(),
    };
    file.findings.problems.sort();
    file.findings.problems.dedup();
    (config, file.findings)
}

impl File<'_> {
    /// The server's keys, and the world's tables. The tables can be large, so the text is parsed only once.
    fn split<'t>(&mut self, text: &'t str) -> (Document<'t>, Document<'t>) {
        let parsed = DeTable::parse(text).map_err(|error| {
            let mut problem = self.located(&error);
            let line = problem.row.and_then(|row| text.lines().nth(row - 1));
            problem.message.extend(line.and_then(likely_cause));
            problem
        });
        let entries = self.keep(parsed).map(Spanned::into_inner).unwrap_or_default();
        let (mut server, mut world) = (DeTable::new(), DeTable::new());
        for (key, value) in entries {
            let is_world = ["tables", "scenes", "portals"].contains(&&**key.get_ref());
            if is_world { &mut world } else { &mut server }.insert(key, value);
        }
        (Spanned::new(0..0, server), Spanned::new(0..0, world))
    }

    fn deserialize<T: DeserializeOwned + Default>(&mut self, document: Document<'_>) -> T {
        let read = serde_path_to_error::deserialize(toml::Deserializer::from(document))
            .map_err(|error| self.located(error.inner()).under(error.path()));
        self.keep(read).unwrap_or_default()
    }

    /// The library's own message would quote the line, which may hold a secret.
    fn located(&self, error: &toml::de::Error) -> FileError {
        let line = self.lines.line_at(error.span().map_or(0, |span| span.start));
        FileError::at_line(self.path, line, error.message())
    }

    fn check<T>(
        &mut self,
        key: &str,
        texts: Option<Texts>,
        check: impl Fn(&str) -> Result<T, String>,
    ) -> Vec<T> {
        let path = self.path;
        let checked =
            |text: &String| check(text).map_err(|problem| FileError::new(path, problem).under(key));
        Texts::list(texts).iter().filter_map(|text| self.keep(checked(text))).collect()
    }

    fn tls(&mut self, TlsKeys { certificate, key, .. }: TlsKeys) -> Option<Tls> {
        let path = self.path;
        let missing =
            |name| Err(FileError::new(path, format!("missing field `{name}`")).under("tls"));
        self.keep(match (certificate, key) {
            (None, None) => return None,
            (Some(certificate), Some(key)) => {
                Tls::read(beside(path, &certificate), beside(path, &key))
            }
            (Some(_), None) => missing("key"),
            (None, Some(_)) => missing("certificate"),
        })
    }

    fn tables(&mut self, keys: TableKeys) -> Tables {
        let is_demo = keys.has_no_scenes();
        let TableKeys { tables: files, scenes, portals } = keys;
        let demo = |wanted: bool, name, text, layout| {
            wanted.then(|| {
                Table::from_csv(Path::new(name), text, layout).expect("the demo has a header")
            })
        };
        let demo_portals = is_demo && files.portals.is_none() && portals.is_empty();
        let scenes = demo(is_demo, "demo scenes", DEMO_SCENES, &SCENE_LAYOUT)
            .or_else(|| self.table("scenes", files.scenes, scenes, &SCENE_LAYOUT));
        let portals = demo(demo_portals, "demo portals", DEMO_PORTALS, &PORTAL_LAYOUT)
            .or_else(|| self.table("portals", files.portals, portals, &PORTAL_LAYOUT));
        Tables::read(scenes, portals, &mut self.findings)
    }

    fn table(
        &mut self,
        key: &str,
        file: Option<PathBuf>,
        records: Records,
        layout: &Layout,
    ) -> Option<Table> {
        let Some(file) = file else {
            let record = |record: Spanned<BTreeMap<String, Value>>| {
                let line = self.lines.line_at(record.span().start);
                (
                    line,
                    record
                        .into_inner()
                        .into_iter()
                        .map(|(key, value)| (key, cell(value)))
                        .collect(),
                )
            };
            return Some(Table::from_records(self.path, records.into_iter().map(record)));
        };
        if !records.is_empty() {
            let problem = format!("the config has [[{key}]] too; keep one of the two");
            self.findings
                .problems
                .push(FileError::new(self.path, problem).under(format!("tables.{key}")));
        }
        let path = beside(self.path, &file);
        self.keep(text::read(&path).and_then(|text| Table::from_csv(&path, &text, layout)))
    }

    fn keep<T>(&mut self, result: Result<T, FileError>) -> Option<T> {
        result.map_err(|problem| self.findings.problems.push(problem)).ok()
    }
}

/// What word processors, web pages and Windows paths bring into a line that then is not TOML.
fn likely_cause(line: &str) -> Option<&'static str> {
    line.chars().find_map(|it| match it {
        '“' | '”' | '„' | '‘' | '’' => {
            Some("; the line has curly quotes, and TOML takes straight ones")
        }
        '\\' => Some("; a text with a backslash goes in 'single quotes'"),
        _ if it.is_whitespace() && !it.is_ascii() => {
            Some("; the line has a no-break or wide space")
        }
        _ => None,
    })
}

/// A TOML value as a spreadsheet's cell would hold it.
fn cell(value: Value) -> String {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        other => format!("({})", other.type_str()),
    }
}

fn beside(config: &Path, name: &Path) -> PathBuf {
    config.parent().unwrap_or(Path::new("")).join(name)
}

fn public_key(path: &Path) -> Result<DecodingKey, FileError> {
    let pem = text::read(path)?;
    let key = DecodingKey::from_ed_pem(pem.as_bytes()).ok().filter(|_| !pem.contains("PRIVATE"));
    let problem = "expected an Ed25519 public key in PEM, as `openssl pkey -pubout` writes it";
    key.ok_or_else(|| FileError::new(path, problem))
}
