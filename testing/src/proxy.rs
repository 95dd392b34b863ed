//! A TCP proxy on loopback whose connections can be cut, loudly or in silence.

use std::sync::{Arc, Mutex};

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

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
    cut: CancellationToken,
    silenced: CancellationToken,
    is_refusing: bool,
}

impl Proxy {
    pub async fn to(upstream: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(Mutex::new(State::default()));
        let accepting = tokio::spawn(accept(listener, upstream, state.clone()));
        Self {
            port,
            state,
            _accepting: AbortOnDropHandle::new(accepting),
        }
    }

    /// Closes the present connections, and every new one until `mend`.
    pub fn cut(&self) {
        let mut state = lock(&self.state);
        std::mem::take(&mut state.cut).cancel();
        state.is_refusing = true;
    }

    pub fn mend(&self) {
        lock(&self.state).is_refusing = false;
    }

    /// The present connections stay open, and pass nothing on. New ones work.
    pub fn silence(&self) {
        std::mem::take(&mut lock(&self.state).silenced).cancel();
    }
}

async fn accept(listener: TcpListener, upstream: u16, state: Arc<Mutex<State>>) {
    while let Ok((client, _)) = listener.accept().await {
        let state = lock(&state).clone();
        if !state.is_refusing {
            tokio::spawn(relay(client, upstream, state));
        }
    }
}

/// Both connections close when this returns.
async fn relay(mut client: TcpStream, upstream: u16, state: State) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", upstream)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        biased;
        () = state.cut.cancelled() => {}
        () = state.silenced.cancelled() => state.cut.cancelled().await,
        _ = copy_bidirectional(&mut client, &mut server) => {}
    }
    Ok(())
}
