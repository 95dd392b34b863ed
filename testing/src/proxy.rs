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

#[derive(Default, Clone)]
struct State {
    cut: CancellationToken,
    silenced: CancellationToken,
    is_refusing: bool,
}

impl Proxy {
    pub async fn to(upstream: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, state) = (
            listener.local_addr().unwrap().port(),
            Arc::<Mutex<State>>::default(),
        );
        let shared = state.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, upstream, lock(&shared).clone()));
            }
        });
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

async fn relay(mut client: TcpStream, upstream: u16, state: State) -> Option<()> {
    let mut server = TcpStream::connect(("127.0.0.1", upstream))
        .await
        .ok()
        .filter(|_| !state.is_refusing)?;
    client
        .set_nodelay(true)
        .and(server.set_nodelay(true))
        .ok()?;
    let relaying = async {
        if state
            .silenced
            .run_until_cancelled(copy_bidirectional(&mut client, &mut server))
            .await
            .is_none()
        {
            std::future::pending::<()>().await;
        }
    };
    state.cut.run_until_cancelled(relaying).await
}
