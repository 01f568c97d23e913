//! Checks on the texts that can come from the file, a flag or the environment.

/// As long as the hash, which RFC 7518 requires of an HS256 key.
pub fn ticket_secret(text: &str) -> Result<String, String> {
    long_enough(text, 32)
}

pub fn admin_token(text: &str) -> Result<String, String> {
    if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("expected only letters, digits and punctuation, with no spaces".into());
    }
    long_enough(text, 16)
}

pub fn advertise(text: &str) -> Result<String, String> {
    let sound = text.rsplit_once(':').is_some_and(|(host, port)| {
        let name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        let host =
            name && (1..=253).contains(&host.len()) || text.parse::<std::net::SocketAddr>().is_ok();
        host && port.parse::<u16>().is_ok_and(|port| port != 0)
    });
    let problem = "expected a host name or IP address and a port, as in play.example.com:7400";
    if sound { Ok(text.into()) } else { Err(problem.into()) }
}

fn long_enough(text: &str, bytes: usize) -> Result<String, String> {
    if text.len() < bytes {
        return Err(format!(
            "expected at least {bytes} characters; `openssl rand -hex 32` makes one"
        ));
    }
    Ok(text.into())
}
