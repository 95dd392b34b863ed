//! A TCP proxy on loopback whose connections can be cut, silenced, slowed or led elsewhere.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::link::Link;
use crate::sync::lock;

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
    _accepting: AbortOnDropHandle<()>,
}

/// Each connection gets a copy when it is accepted. A token is replaced when it is cancelled, so it
/// reaches only the connections that were open at that time.
#[derive(Default, Clone)]
struct State {
    upstream: u16,
    cut: CancellationToken,
    silenced: CancellationToken,
    is_refusing: bool,
    to_server: Arc<Link>,
    to_client: Arc<Link>,
}

impl Proxy {
    pub async fn to(upstream: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(Mutex::new(State {
            upstream,
            ..State::default()
        }));
        let accepting = tokio::spawn(accept(listener, state.clone()));
        Self {
            port,
            state,
            _accepting: AbortOnDropHandle::new(accepting),
        }
    }

    /// Closes the present connections, and every new one until `mend`.
    pub fn cut(&self) {
        self.close_connections();
        lock(&self.state).is_refusing = true;
    }

    pub fn mend(&self) {
        lock(&self.state).is_refusing = false;
    }

    /// Closes the present connections. New ones work.
    pub fn close_connections(&self) {
        std::mem::take(&mut lock(&self.state).cut).cancel();
    }

    /// The present connections stay open, and pass nothing on. New ones work.
    pub fn silence(&self) {
        std::mem::take(&mut lock(&self.state).silenced).cancel();
    }

    /// New connections go to this port. The present ones stay, as they do when a DNS name moves.
    pub fn point_at(&self, upstream: u16) {
        lock(&self.state).upstream = upstream;
    }

    /// From now on, bytes take this long in each direction.
    pub fn delay(&self, each_way: Duration) {
        let state = lock(&self.state);
        state.to_server.set_delay(each_way);
        state.to_client.set_delay(each_way);
    }

    /// From now on, all connections together get this many bytes a second in each direction.
    pub fn cap(&self, bytes_per_second: Option<u32>) {
        let state = lock(&self.state);
        state.to_server.set_cap(bytes_per_second);
        state.to_client.set_cap(bytes_per_second);
    }
}

async fn accept(listener: TcpListener, state: Arc<Mutex<State>>) {
    while let Ok((client, _)) = listener.accept().await {
        let state = lock(&state).clone();
        if !state.is_refusing {
            tokio::spawn(relay(client, state));
        }
    }
}

/// Both connections close when this returns.
async fn relay(mut client: TcpStream, state: State) -> std::io::Result<()> {
    // TCP's handshake takes one round trip.
    tokio::time::sleep(2 * state.to_server.delay()).await;
    let mut server = TcpStream::connect(("127.0.0.1", state.upstream)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let both_ways = async {
        tokio::try_join!(
            state.to_server.carry(from_client, to_server),
            state.to_client.carry(from_server, to_client)
        )
    };
    tokio::select! {
        biased;
        () = state.cut.cancelled() => {}
        () = state.silenced.cancelled() => state.cut.cancelled().await,
        _ = both_ways => {}
    }
    Ok(())
}
