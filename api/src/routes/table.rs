//! The table of routes, and the OpenAPI description that is generated from it.

use std::sync::Arc;

use axum::middleware::from_fn;
use axum::routing::{patch, post};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{
    apps, audit, breakers, deployments, dry_runs, instances, leaks, metrics, operations, patterns,
    pools, recipes, snapshots, tokens,
};
use crate::problem::Problem;
use crate::state::Api;
use crate::uninterrupted::see_through;

#[derive(OpenApi)]
#[openapi(info(title = "Setpiece", description = "Fresh test data for every CI run, always cleaned up."), components(schemas(Problem)), security(("token" = [])))]
struct Description;

pub fn all() -> OpenApiRouter<Arc<Api>> {
    // Instances are not in the audit log, so their routes are spared a task for each request.
    of_instances().merge(others().route_layer(from_fn(see_through)))
}

fn of_instances() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(instances::create_instance))
        .routes(routes!(instances::get_instance, instances::delete_instance))
        .routes(routes!(instances::list_instances))
        .routes(routes!(instances::heartbeat))
        .routes(routes!(instances::set_lifetime))
        .routes(routes!(instances::name_test))
        .routes(routes!(instances::get_record))
        .routes(routes!(instances::find_ids))
        .routes(routes!(instances::instance_calls))
        .routes(routes!(instances::tear_down_many))
        .routes(routes!(dry_runs::dry_run))
}

fn others() -> OpenApiRouter<Arc<Api>> {
    let mut router = OpenApiRouter::new()
        .routes(routes!(leaks::list_leaks))
        .routes(routes!(leaks::dismiss_leak))
        .routes(routes!(breakers::list_breakers, breakers::reset_breakers))
        .routes(routes!(apps::add_app, apps::list_apps))
        .routes(routes!(apps::get_app, apps::remove_app))
        .routes(routes!(apps::set_limits))
        .routes(routes!(apps::rotate_secret))
        .routes(routes!(
            deployments::add_deployment,
            deployments::list_deployments
        ))
        .routes(routes!(deployments::remove_deployment))
        .routes(routes!(deployments::reset_deployment))
        .routes(routes!(deployments::find_or_add_deployment))
        .routes(routes!(deployments::discover))
        .routes(routes!(deployments::deployment_calls))
        .routes(routes!(patterns::add_pattern, patterns::list_patterns))
        .routes(routes!(patterns::remove_pattern))
        .routes(routes!(recipes::upload_recipes))
        .routes(routes!(recipes::create_setup))
        .routes(routes!(recipes::list_scenarios))
        .routes(routes!(snapshots::list_snapshots))
        .routes(routes!(snapshots::begin_snapshot))
        .routes(routes!(snapshots::activate_snapshot))
        .routes(routes!(snapshots::diff_snapshots))
        .routes(routes!(pools::list_pools))
        .routes(routes!(pools::set_pool))
        .routes(routes!(tokens::create_token, tokens::list_tokens))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(audit::list_audit_entries))
        .routes(routes!(operations::status))
        .routes(routes!(operations::sweep))
        .routes(routes!(operations::rotate_keys))
        .routes(routes!(operations::healthz))
        .routes(routes!(operations::readyz))
        .routes(routes!(metrics::metrics));
    for setup in recipes::PLANNER_SETUPS {
        router = router
            .route(&planner_upload(setup), post(recipes::upload_recipes))
            .route(
                &format!("{setup}/artifacts"),
                post(recipes::accept_and_ignore),
            )
            .route(setup, patch(recipes::accept_and_ignore));
    }
    router
}

fn planner_upload(setup: &str) -> String {
    format!("{setup}/scenario-recipe-versions")
}

/// The OpenAPI description of the routes. `docs/openapi.json` is a copy of it.
pub fn describe() -> openapi::OpenApi {
    let mut description = Description::openapi().merge_from(all().into_openapi());
    description
        .components
        .get_or_insert_default()
        .add_security_scheme(
            "token",
            SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
        );

    let paths = &mut description.paths.paths;
    for (number, setup) in recipes::PLANNER_SETUPS.into_iter().enumerate() {
        let mut upload = paths["/v1/apps/{app}/recipes"].clone();
        if let Some(operation) = &mut upload.post {
            operation.operation_id = Some(format!("planner_upload_{number}"));
        }
        paths.insert(planner_upload(setup), upload);
    }
    let problem = ResponseBuilder::new()
        .description("A problem document")
        .content(
            "application/problem+json",
            Content::new(Some(Ref::from_schema_name("Problem"))),
        )
        .build();
    for operation in paths
        .values_mut()
        .flat_map(|path| {
            [
                &mut path.get,
                &mut path.post,
                &mut path.put,
                &mut path.delete,
            ]
        })
        .flatten()
    {
        operation
            .responses
            .responses
            .insert("default".into(), problem.clone().into());
    }
    description
}
