//! What stops a host from starting, and how it reaches its database.

use crate::hosts::serve;
use crate::postgres::{PASSWORD, Postgres, quiet_port};
use crate::served::{Certified, Served, finish, playing, tickshard, wait_for};

#[track_caller]
pub fn assert_refused(command: &mut std::process::Command, cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    let output = command.current_dir(&folder).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.code() == Some(2) && said.contains(cause) && !said.contains("sesame"),
        "{said}"
    );
}

#[test]
fn a_wrong_url_is_refused_with_its_cause_and_without_its_password() {
    let closed = format!("127.0.0.1:{}", quiet_port());
    for (url, cause) in [
        (format!("mysql://game:sesame@{closed}/game"), "expected a URL"),
        (format!("host={closed} password=sesame"), "expected a URL"),
        (format!("postgres://game:open@sesame@{closed}/game"), "%40"),
        (format!("postgres://{closed}/game?password=sesame@1"), "%40"),
        (format!("postgres://{closed}/game&password=sesame"), "a ? before"),
        (format!("postgres://{closed}/game?password=open&sesame=1"), "%26"),
        ("postgres://game:sesame/game".into(), "port"),
        ("postgres://game:sesame@/game".into(), "expected a host"),
        (format!("postgres://game:sesame@{closed}/game?sslmode=yes"), "sslmode"),
        (format!("postgres://game:sesame@{closed}/game?pool=3"), "`pool`"),
        (format!("postgres://game:sesame@{closed}/game?sslrootcert=nowhere.pem"), "nowhere.pem"),
        (format!("postgres://game:sesame@{closed}/game"), "Connection refused"),
    ] {
        assert_refused(&mut serve(&url), cause);
        assert_refused(tickshard("serve --store").arg(&url), cause);
        let config = tempfile::NamedTempFile::new().unwrap();
        for (text, cause) in
            [(format!("store.url = '{url}'"), cause), (format!("store = '{url}'"), "`url`")]
        {
            std::fs::write(&config, text).unwrap();
            assert_refused(tickshard("serve --config").arg(config.path()), cause);
        }
    }
    let url = format!("postgres://game:sesame@{closed}/game");
    let mut everywhere = tickshard("serve --listen 0.0.0.0:0");
    everywhere.env("TICKSHARD_STORE", &url).env("TICKSHARD_TICKET_SECRET", crate::served::SECRET);
    assert_refused(&mut everywhere, "--advertise");
    let help = tickshard("serve --help").env("TICKSHARD_STORE", url).output().unwrap().stdout;
    assert!(!String::from_utf8(help).unwrap().contains("sesame"));
}

#[test]
fn a_wrong_password_database_certificate_or_schema_stops_the_start() {
    let Some(postgres) = Postgres::start() else { return };
    let url = postgres.url();
    assert_refused(
        &mut serve(&url.replace(PASSWORD, "close-sesame")),
        "password authentication failed",
    );
    assert_refused(&mut serve(&url.replace(&format!(":{PASSWORD}"), "")), "password missing");
    assert_refused(&mut serve(&format!("{url}2")), "\"postgres2\" does not exist");
    postgres.sql("CREATE DATABASE postgres3 ENCODING LATIN1 TEMPLATE template0");
    assert_refused(&mut serve(&format!("{url}3")), "LATIN1");

    let (by_name, own, other) =
        (url.replace("127.0.0.1", "localhost"), postgres.certificate(), Certified::new());
    let with = |url: &str, mode: &str, roots: &std::path::Path| {
        serve(&format!("{url}?sslmode={mode}&sslrootcert={}", roots.display()))
    };
    assert_refused(&mut with(&by_name, "require", &other.chain()), "invalid peer certificate");
    assert_refused(&mut with(&url, "verify-full", &own), "not valid for name");
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name LIKE 'tickshard%'";
    for mut command in
        [with(&by_name, "verify-full", &own), with(&url, "verify-ca", &own), serve(&url)]
    {
        let host = Served::spawn(&mut command);
        assert_eq!(postgres.sql(encrypted), "t");
        assert!(!host.stop().contains("sesame"));
    }
    assert_eq!(postgres.sql("SELECT count(*) FROM hosts"), "0");

    postgres.sql("UPDATE version SET number = 3");
    assert_refused(&mut serve(&url), "schema version 3, and this one reads up to version 2");
    postgres.sql("DROP TABLE version");
    assert_refused(&mut serve(&url), "another program's");
}

#[test]
fn a_database_that_publishes_all_its_tables_and_refuses_md5_stores_results() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE PUBLICATION everything FOR ALL TABLES");
    // To a host, this is what FIPS mode does.
    postgres.sql("ALTER FUNCTION md5(text) RENAME TO forbidden");
    let host = Served::spawn(&mut serve(&postgres.url()));
    let (id, token) = host.create_room();
    assert!(finish(&mut playing(&token)));
    wait_for("the event", || host.results().remove(&id));
    let keyless = "SELECT relname FROM pg_class WHERE relnamespace = 'tickshard'::regnamespace AND relkind = 'r'
                   AND oid NOT IN (SELECT indrelid FROM pg_index WHERE indisprimary)";
    assert_eq!(postgres.sql(keyless), "");
}

#[test]
fn a_published_database_of_schema_1_is_migrated_and_its_events_go_on() {
    let Some(postgres) = Postgres::start() else { return };
    let dump = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/0.1.0/cluster.sql");
    postgres.load(&std::fs::read_to_string(dump).unwrap());
    postgres.sql("UPDATE events SET at = extract(epoch FROM now()) * 1000; DELETE FROM hosts");
    postgres.sql("CREATE PUBLICATION everything FOR ALL TABLES");
    let before = postgres.sql("SELECT id FROM events ORDER BY id");
    let host = Served::spawn(&mut serve(&postgres.url()));
    let (id, token) = host.create_room();
    assert!(finish(&mut playing(&token)));
    wait_for("the event", || host.results().remove(&id));
    let events = host.events("");
    let ids = Vec::from_iter(events.iter().map(|event| event["id"].as_str().unwrap()));
    assert!(!before.is_empty() && ids.join("\n").starts_with(&before), "{ids:?}");
}
