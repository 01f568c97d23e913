//! Every route, and the OpenAPI document that is made of them.

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router, middleware};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::api::Api;
use super::guard::{self, BODY_BYTES, Tokens};
use super::matchmaking::{joins, queues};
use super::openapi::{Head, complete};
use super::problem::Problem;
use super::{
    accounts, console, events, metrics, players, replays, rooms, rules_calls, scenes, seats,
    server, teams,
};

pub fn all(api: Api) -> Router {
    let (guarded, mut document) = OpenApiRouter::with_openapi(Head::openapi())
        .routes(routes!(rooms::create_room, rooms::list_rooms))
        .routes(routes!(rooms::read_room, rooms::cancel_room))
        .routes(routes!(replays::read_replay))
        .routes(routes!(rooms::pause_room, rooms::resume_room))
        .routes(routes!(seats::add_seat))
        .routes(routes!(seats::free_seat))
        .routes(routes!(seats::add_spectator))
        .routes(routes!(rules_calls::call_room))
        .routes(routes!(queues::list_queues))
        .routes(routes!(queues::create_entry))
        .routes(routes!(queues::read_entry, queues::cancel_entry))
        .routes(routes!(queues::accept_match))
        .routes(routes!(joins::join))
        .routes(routes!(joins::list_listings))
        .routes(routes!(accounts::read_account))
        .routes(routes!(players::read_player))
        .routes(routes!(players::read_bar))
        .routes(routes!(players::transfer_player))
        .routes(routes!(players::message_player))
        .routes(routes!(players::kick_player))
        .routes(routes!(players::patch_profile))
        .routes(routes!(players::put_top_speed, players::delete_top_speed))
        .routes(routes!(scenes::list_scenes))
        .routes(routes!(scenes::close_scene))
        .routes(routes!(scenes::message_scene))
        .routes(routes!(rules_calls::call_scene))
        .routes(routes!(teams::read_team, teams::put_team, teams::delete_team))
        .routes(routes!(events::list_events))
        .routes(routes!(server::reload))
        .routes(routes!(server::drain))
        .routes(routes!(metrics::read_metrics))
        .split_for_parts();
    let (open, health) = OpenApiRouter::new()
        .routes(routes!(server::health))
        .routes(routes!(server::readiness))
        .split_for_parts();
    document.merge(health);
    let document = Json(complete(document));

    let tokens = Tokens::new(&api.local.config);
    let wrong_method = async || {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take it").at("method")
    };
    guarded
        .route("/openapi.json", get(async || document))
        .merge(console::routes())
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route").at("path"))
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(middleware::from_fn_with_state(tokens, guard::guard))
        .merge(open.method_not_allowed_fallback(wrong_method))
        .with_state(api)
}
