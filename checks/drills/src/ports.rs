//! The ports that a drill's services listen on.

use std::net::TcpListener;

use setpiece_common::text::variable_name;
use url::Url;

use crate::error::AttemptError;
use crate::manifest::Manifest;
use crate::workspace::Workspace;

/// Gives each service a port, and gives the base URL. The ports are below those that the system
/// hands out, so that no connection takes one while its service is down.
pub fn assign_ports(manifest: &Manifest, workspace: &mut Workspace) -> Result<Url, AttemptError> {
    // Each port stays bound until all are chosen, so that none is chosen twice.
    let mut held = Vec::new();
    for service in &manifest.services {
        let Some(listener) = bind_random_port() else {
            break;
        };
        let address = listener
            .local_addr()
            .map_err(AttemptError::cannot("find a port"))?;
        workspace
            .env
            .insert(port_variable(&service.name), address.port().to_string());
        held.push(listener);
    }

    let last_service = manifest.services.last().map(|it| it.name.as_str());
    let base_service = manifest.scenario.base_service.as_deref().or(last_service);
    let base = url_of(workspace, base_service.unwrap_or_default())?;
    let without_slash = base.as_str().trim_end_matches('/');
    workspace
        .env
        .insert("BASE_URL".into(), without_slash.into());
    Ok(base)
}

fn bind_random_port() -> Option<TcpListener> {
    for _ in 0..10_000 {
        let port = 10_000 + (uuid::Uuid::new_v4().as_u128() % 22_000) as u16;
        if let Ok(listener) = TcpListener::bind(("127.0.0.1", port)) {
            return Some(listener);
        }
    }
    None
}

fn port_variable(service: &str) -> String {
    format!("PORT_{}", variable_name(service))
}

pub fn url_of(workspace: &Workspace, service: &str) -> Result<Url, AttemptError> {
    let port = workspace.env.get(&port_variable(service));
    port.and_then(|port| format!("http://127.0.0.1:{port}").parse().ok())
        .ok_or_else(|| AttemptError::NoPort(service.into()))
}
