//! Which page is at which path.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{any, get, post};

use super::{apps, guard, instances, leaks, onboarding, overview, sign_in, timeline};
use crate::problem::Problem;
use crate::state::Api;

pub fn router(api: &Arc<Api>) -> Router<Arc<Api>> {
    let no_page =
        async || Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such page");
    Router::new()
        .route("/", get(overview::show))
        .route("/ui/instances", get(instances::list))
        .route("/ui/instances/{id}", get(timeline::show))
        .route("/ui/instances/{id}/down", post(instances::tear_down))
        .route("/ui/leaks", get(leaks::list))
        .route("/ui/leaks/{id}/dismiss", post(leaks::dismiss))
        .route("/ui/apps", get(apps::list))
        .route("/ui/apps/{app}", get(apps::show))
        .route(
            "/ui/apps/{app}/setup",
            get(onboarding::setup).post(onboarding::take_step),
        )
        .route(
            "/ui/onboarding",
            get(onboarding::start).post(onboarding::add_app),
        )
        .route("/ui/{*unknown}", any(no_page))
        .route_layer(from_fn_with_state(api.clone(), sign_in::require))
        .route("/ui/sign-in", get(sign_in::show).post(sign_in::sign_in))
        .route("/ui/sign-out", post(sign_in::sign_out))
        .route_layer(from_fn(guard::protect))
}
