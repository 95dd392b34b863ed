//! Listening for the actor's requests.

use std::io;
use std::net::{self, Ipv4Addr, Shutdown};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::connect_info::Connected;
use axum::extract::{self, ConnectInfo, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::serve::IncomingStream;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::relay::Relay;
use crate::chaos::FaultInjector;

pub const HOST: &str = "127.0.0.1";

/// It stops, with its connections, when it is dropped.
pub struct Proxy {
    /// What to use in place of the service's URL.
    pub url: Url,
    _stop: DropGuard,
}

/// A second handle on a client's socket. A handler must return a response, so this is the only way
/// for it to hang up with none, which is how some faults show.
#[derive(Clone)]
struct Connection(Option<Arc<net::TcpStream>>);

impl Connected<IncomingStream<'_, TcpListener>> for Connection {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        _ = stream.io().set_nodelay(true);
        let handle = stream.io().as_fd().try_clone_to_owned().ok();
        Self(handle.map(|handle| Arc::new(handle.into())))
    }
}

impl Connection {
    fn hang_up(&self) {
        if let Some(socket) = &self.0 {
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Proxy {
    pub async fn start(service: &Url, injector: Arc<Mutex<FaultInjector>>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = format!("http://{}{}", listener.local_addr()?, service.path());
        let url = Url::parse(&address).map_err(io::Error::other)?;
        let stop = CancellationToken::new();
        let relay = Relay {
            service: service.clone(),
            own: url.clone(),
            injector,
            stop: stop.clone(),
        };
        let app = Router::new()
            .fallback(handle)
            .with_state(Arc::new(relay))
            .into_make_service_with_connect_info::<Connection>();
        let server =
            axum::serve(listener, app).with_graceful_shutdown(stop.clone().cancelled_owned());
        tokio::spawn(server.into_future());
        Ok(Self {
            url,
            _stop: stop.drop_guard(),
        })
    }
}

async fn handle(
    State(relay): State<Arc<Relay>>,
    ConnectInfo(connection): ConnectInfo<Connection>,
    request: extract::Request,
) -> Response {
    if let Some(Ok(response)) = relay.stop.run_until_cancelled(relay.answer(request)).await {
        return response;
    }
    connection.hang_up();
    StatusCode::BAD_GATEWAY.into_response()
}
