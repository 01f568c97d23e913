//! Notices a renewed certificate. Whatever renews one often has no way to signal the server.

use std::time::Duration;

use super::local::LocalHost;
use crate::runtime::WorldInput;
use crate::world::Status;

const PERIOD: Duration = Duration::from_secs(5);

pub async fn watch(local: LocalHost) {
    let mut failures = 0_u64;
    loop {
        tokio::time::sleep(PERIOD).await;
        let Ok(Status { tls: Some(old), .. }) = local.status().await else { continue };
        let files = old.clone();
        match tokio::task::spawn_blocking(move || files.read_again()).await {
            Ok(Ok(tls)) => {
                failures = 0;
                local
                    .world
                    .try_send(WorldInput::RenewCertificate { old: old.into(), new: tls.into() });
            }
            // The first failure may come from a renewal that has written only one of the two files.
            Ok(Err(error)) => {
                failures += 1;
                if failures > 1 && failures.is_power_of_two() {
                    tracing::error!("the old certificate stays: {error}");
                }
            }
            Err(_) => return,
        }
    }
}
