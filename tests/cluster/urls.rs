//! A URL that `psql` connects with works for a host too, and means the same.

use std::net::TcpListener;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::hosts::serve;
use crate::postgres::{PASSWORD, Postgres};
use crate::served::{Certified, Served};
use crate::start::assert_refused;

/// Starts a host, and returns whether its connections have TLS.
fn is_encrypted(postgres: &Postgres, url: &str) -> bool {
    let host = Served::spawn(&mut serve(url));
    let sql = "SELECT ssl FROM pg_stat_ssl JOIN hosts ON session = pid";
    let encrypted = postgres.sql(sql);
    host.stop();
    assert!(encrypted == "t" || encrypted == "f", "{encrypted}");
    encrypted == "t"
}

#[test]
fn parameters_name_the_server_and_its_tls_as_in_libpq() {
    let Some(postgres) = Postgres::start() else { return };
    let (url, port, folder) = (postgres.url(), postgres.port, postgres.folder().display());
    let (user, stranger) = (format!("postgres://game:{PASSWORD}"), Certified::new());
    for (url, has_tls) in [
        (format!("{user}@127.0.0.1/postgres?port={port}"), true),
        (format!("{user}@/postgres?host={folder}&port={port}&sslmode=require"), false),
        (format!("{user}@:{port}/postgres?host=127.0.0.1&gssencmode=disable"), true),
        (format!("{url}?sslmode=allow"), false),
        (format!("{url}?target_session_attrs=primary"), true),
        (format!("{url}?sslmode=prefer&sslrootcert={}", stranger.chain().display()), false),
    ] {
        assert_eq!(is_encrypted(&postgres, &url), has_tls, "{url}");
    }
    assert_refused(&mut serve(&format!("{url}?target_session_attrs=standby")), "primary");
}

#[test]
fn with_sslmode_allow_a_server_that_demands_tls_gets_it() {
    let Some(mut postgres) = Postgres::start() else { return };
    let rule = "hostssl all all 127.0.0.1/32 scram-sha-256";
    std::fs::write(postgres.folder().join("data/pg_hba.conf"), rule).unwrap();
    postgres.restart(Duration::ZERO);
    assert!(is_encrypted(&postgres, &format!("{}?sslmode=allow", postgres.url())));
}

#[test]
fn a_server_beyond_loopback_has_its_certificate_checked_unless_the_url_says_otherwise() {
    let Some(postgres) = Postgres::start() else { return };
    // This is no loopback address, and yet Linux connects it to 127.0.0.1.
    let remote = postgres.url().replace("127.0.0.1", "localhost") + "?hostaddr=0.0.0.0";
    assert_refused(&mut serve(&remote), "add `sslrootcert=FILE`");
    let roots = format!("sslrootcert={}", postgres.certificate().display());
    let misnamed = remote.replace("localhost", "127.0.0.1");
    assert_refused(&mut serve(&format!("{misnamed}&{roots}")), "not valid for name");
    for parameter in [&roots, "sslmode=require"] {
        assert!(is_encrypted(&postgres, &format!("{remote}&{parameter}")));
    }
}

#[test]
fn a_server_that_accepts_and_stays_silent_is_passed_over() {
    let Some(postgres) = Postgres::start() else { return };
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = postgres.url().replace('@', &format!("@{},", silent.local_addr().unwrap()));
    Served::spawn(&mut serve(&url)).create_room();
    // Once the primary is found, no further connection waits for the other.
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}

#[test]
fn a_certificate_of_version_1_is_refused_with_how_to_make_a_better_one() {
    let Some(mut postgres) = Postgres::start() else { return };
    let pem = std::fs::read_to_string(postgres.certificate()).unwrap();
    let body: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    // Version 1 lacks the field that names the version, which leaves the two sequences around it shorter.
    let der = BASE64_STANDARD.decode(body).unwrap();
    let field = der.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap();
    let mut old = [&der[..field], &der[field + 5..]].concat();
    for length in [2..4, 6..field] {
        let value = old[length.clone()].iter().fold(0, |sum, &byte| sum << 8 | u16::from(byte));
        old[length.clone()].copy_from_slice(&(value - 5).to_be_bytes()[2 - length.len()..]);
    }
    let body = BASE64_STANDARD.encode(old);
    let pem = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
    std::fs::write(postgres.certificate(), pem).unwrap();
    postgres.restart(Duration::ZERO);
    assert_refused(&mut serve(&format!("{}?sslmode=require", postgres.url())), "-extfile");
}
