//! Which page is at which path.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{any, get, post};

use super::{
    apps, audit, connect, guard, instances, leaks, onboarding, overview, scenario, search,
    settings, setup, sign_in, timeline, tokens,
};
use crate::problem::Problem;
use crate::state::Api;
use crate::uninterrupted::see_through;

pub fn router(api: &Arc<Api>) -> Router<Arc<Api>> {
    let no_page =
        async || Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such page");
    Router::new()
        .route("/", get(overview::show))
        .route("/ui", get(overview::show))
        .route("/ui/search", get(search::show))
        .route("/ui/instances", get(instances::list))
        .route("/ui/instances/{id}", get(timeline::show))
        .route("/ui/instances/{id}/down", post(instances::tear_down))
        .route("/ui/leaks", get(leaks::list))
        .route("/ui/leaks/dismiss", post(leaks::dismiss_many))
        .route("/ui/leaks/{id}/dismiss", post(leaks::dismiss))
        .route("/ui/tokens", get(tokens::list).post(tokens::create))
        .route("/ui/tokens/{id}/revoke", post(tokens::revoke))
        .route("/ui/audit", get(audit::list))
        .route(
            "/ui/onboarding",
            get(onboarding::start).post(onboarding::add_app),
        )
        .route("/ui/apps", get(apps::list))
        .merge(of_one_app())
        .route("/ui/{*unknown}", any(no_page))
        .route_layer(from_fn_with_state(api.clone(), sign_in::require))
        .route("/ui/sign-in", get(sign_in::show).post(sign_in::sign_in))
        .route("/ui/sign-out", post(sign_in::sign_out))
        .route_layer(from_fn(see_through))
        .route_layer(from_fn(guard::protect))
}

fn of_one_app() -> Router<Arc<Api>> {
    Router::new()
        .route("/ui/apps/{app}", get(apps::show))
        .route("/ui/apps/{app}/scenario", get(scenario::show))
        .route("/ui/apps/{app}/breakers/reset", post(apps::reset_breakers))
        .route("/ui/apps/{app}/setup", get(setup::show))
        .route("/ui/apps/{app}/discover", post(setup::discover))
        .route("/ui/apps/{app}/recipes", post(setup::upload))
        .route("/ui/apps/{app}/dry-runs", post(setup::dry_run))
        .route(
            "/ui/apps/{app}/ci",
            get(connect::show).post(connect::make_token),
        )
        .route("/ui/apps/{app}/settings", get(settings::show))
        .route("/ui/apps/{app}/deployments", post(settings::set_deployment))
        .route(
            "/ui/apps/{app}/deployments/{name}/remove",
            post(settings::remove_deployment),
        )
        .route(
            "/ui/apps/{app}/deployments/{name}/reset",
            post(settings::reset_deployment),
        )
        .route("/ui/apps/{app}/pools", post(settings::set_pool))
        .route("/ui/apps/{app}/secret", post(settings::rotate_secret))
        .route("/ui/apps/{app}/remove", post(settings::remove_app))
}
