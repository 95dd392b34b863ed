//! Where one trajectory takes place.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::sync::{Arc, Mutex};

use setpiece_checks::http::Actor;
use url::Url;

use crate::chaos::FaultInjector;
use crate::proxy::Proxy;

/// Where one trajectory takes place, and as whom.
#[derive(Default)]
pub struct Environment {
    pub actor: Actor,
    pub base_url: Option<Url>,
    /// Environment variables for an actor that is a command.
    pub env: Vec<(&'static str, OsString)>,
}

/// A trajectory's proxies, by the service that each stands for.
#[derive(Default)]
pub(super) struct Proxies(HashMap<Url, Proxy>);

impl Proxies {
    /// Starts a proxy for the service, unless it has one.
    pub async fn add(
        &mut self,
        service: &Url,
        injector: &Arc<Mutex<FaultInjector>>,
    ) -> io::Result<()> {
        if !self.0.contains_key(service) {
            let proxy = Proxy::start(service, injector.clone()).await?;
            self.0.insert(service.clone(), proxy);
        }
        Ok(())
    }

    /// Where the actor is to reach a service: at its proxy if it has one, or else directly.
    pub fn url_for<'a>(&'a self, service: &'a Url) -> &'a Url {
        self.0.get(service).map_or(service, |proxy| &proxy.url)
    }
}
