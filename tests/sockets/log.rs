//! The log, as JSON and as text.

use serde_json::{Value, json};
use tickshard_client::scene::Login;

use crate::served::{SECRET, Served, news, tickshard, wait_for};

#[test]
fn it_names_players_and_rooms_keeps_users_text_on_its_line_and_has_no_secret() {
    let (admin, webhook) =
        ("an-admin-token-of-some-length", "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0");
    for format in ["json", "text"] {
        // A receiver that hangs up at once.
        let receiver = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url =
            format!("http://user:hunter2@{}/hook?key=hunter2", receiver.local_addr().unwrap());
        let mut serve = tickshard(&format!("serve --listen 127.0.0.1:0 --log-format {format}"));
        serve.envs([("TICKSHARD_TICKET_SECRET", SECRET), ("TICKSHARD_ADMIN_TOKEN", admin)]);
        let server = Served::spawn(
            serve.envs([("TICKSHARD_WEBHOOK_SECRET", webhook), ("TICKSHARD_WEBHOOK_URL", &url)]),
        );
        let call = |method, path: &str, body: Value| {
            server
                .request(
                    method,
                    path,
                    &[("authorization", &format!("Bearer {admin}"))],
                    &body.to_string(),
                )
                .1
        };

        let ticket = tickshard("ticket --player 9007199254740993")
            .env("TICKSHARD_TICKET_SECRET", SECRET)
            .output();
        let ticket = String::from_utf8(ticket.unwrap().stdout).unwrap();
        let mut player = server.enter(Login::ticket(ticket.trim()));
        let resume_token = player.resume_token().unwrap().to_owned();
        call("POST", "/v1/players/1/9007199254740993/kick", json!({ "detail": "\nERROR forged" }));
        news(&mut player);
        let room =
            call("POST", "/v1/rooms", json!({ "type": "lockstep", "seats": [{ "player": "1" }] }));
        let room: Value = serde_json::from_str(&room).unwrap();
        call("DELETE", &format!("/v1/rooms/{}", room["id"].as_str().unwrap()), json!({}));
        drop((receiver.accept(), receiver));
        wait_for("the warning", || server.log().contains("the webhook failed").then_some(()));

        let log = server.stop();
        let secrets = [
            SECRET,
            admin,
            webhook,
            "hunter2",
            ticket.trim(),
            &resume_token,
            room["seats"][0]["token"].as_str().unwrap(),
        ];
        assert!(
            !secrets.iter().any(|secret| log.contains(secret)) && !log.contains("\nERROR"),
            "{log}"
        );
        if format == "json" {
            let lines: Vec<Value> =
                log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            assert!(
                lines
                    .iter()
                    .any(|it| it["player"] == "9007199254740993" && it["reason"] == "kicked"),
                "{log}"
            );
            assert!(
                lines.iter().any(|it| it["room"] == room["id"] && it["reason"] == "cancelled"),
                "{log}"
            );
        }
    }
}
