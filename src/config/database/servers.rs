//! The servers that a database's URL names: before its path, or in the parameters `host`,
//! `hostaddr` and `port`.

use std::fmt;
use std::net::IpAddr;

use tokio_postgres::config::Host;

const PORT: u16 = 5432;

#[derive(Clone)]
pub struct DatabaseServer {
    pub host: Host,
    /// With an address, the host's name is not looked up, and serves only to check its certificate.
    pub address: Option<IpAddr>,
    pub port: u16,
}

/// The parameters' lists. One that is not empty replaces what comes before the path.
#[derive(Default)]
pub struct Overrides {
    pub hosts: Vec<String>,
    pub addresses: Vec<String>,
    pub ports: Vec<String>,
}

impl Overrides {
    /// The `authority` is what comes before the path. No error quotes a value, since that may be
    /// part of a password.
    pub fn apply(self, authority: &tokio_postgres::Config) -> Result<Vec<DatabaseServer>, String> {
        let host = |name: &String| match name.starts_with('/') {
            true => Host::Unix(name.into()),
            false => Host::Tcp(name.clone()),
        };
        let hosts: Vec<Host> = match (&*self.hosts, authority.get_hosts()) {
            ([], []) => self.addresses.iter().map(host).collect(),
            ([], hosts) => hosts.into(),
            (names, _) => names.iter().map(host).collect(),
        };
        let port = |text: &String| if text.is_empty() { Ok(PORT) } else { text.parse() };
        let ports: Result<Vec<u16>, _> = match &*self.ports {
            [] => Ok(authority.get_ports().into()),
            texts => texts.iter().map(port).collect(),
        };
        let ports = ports.or(Err("expected a number as the port"))?;
        let addresses: Result<Vec<IpAddr>, _> =
            self.addresses.iter().map(|text| text.parse()).collect();
        let addresses = addresses.or(Err("expected an IP address as the hostaddr"))?;
        if ports.len() > 1 && ports.len() != hosts.len() {
            return Err("expected one port, or one for each host".into());
        }
        if !addresses.is_empty() && addresses.len() != hosts.len() {
            return Err("expected one hostaddr for each host".into());
        }
        let server = |(index, host)| DatabaseServer {
            host,
            address: addresses.get(index).copied(),
            port: ports.get(index).or(ports.first()).copied().unwrap_or(PORT),
        };
        Ok(hosts.into_iter().enumerate().map(server).collect())
    }
}

impl fmt::Display for DatabaseServer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Tcp(name) => write!(out, "{name}:{}", self.port),
            Host::Unix(folder) => write!(out, "{}", folder.display()),
        }
    }
}
