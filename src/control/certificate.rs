//! Notices a renewed certificate. Whatever renews one often has no way to signal the server.

use std::time::Duration;

use super::api::Api;

const PERIOD: Duration = Duration::from_secs(5);

pub async fn watch(api: Api) {
    let mut failures = 0_u64;
    loop {
        tokio::time::sleep(PERIOD).await;
        let Ok(Some(old)) = api.ask(|world, _| world.tls().cloned()).await else { continue };
        let files = old.clone();
        match tokio::task::spawn_blocking(move || files.read_again()).await {
            Ok(Ok(tls)) => {
                failures = 0;
                // A reload may have named other files meanwhile.
                api.ask(move |world, _| {
                    world.tls().is_some_and(|it| it.is_same(&old)).then(|| world.renew(tls))
                })
                .await
                .ok();
            }
            // The first can be of a renewal that has written one file of the two.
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
