//! Ports and small servers on loopback.

use std::sync::Mutex;

use crate::sync::lock;

/// The port is below the ephemeral range, so that no outgoing connection takes it while its server restarts.
pub fn free_port() -> u16 {
    static TAKEN: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut taken = lock(&TAKEN);
    loop {
        let port = rand::random_range(10_000..30_000);
        if !taken.contains(&port) && can_bind(port) {
            taken.push(port);
            return port;
        }
    }
}

/// Serves it for as long as the test runs, and gives its URL.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

pub async fn is_listening(port: u16) -> bool {
    tokio::net::TcpStream::connect(("127.0.0.1", port))
        .await
        .is_ok()
}

/// The socket never listens. A child that another test is just starting holds a copy of it for a
/// moment, and a copy that listened would keep the port in use.
fn can_bind(port: u16) -> bool {
    let socket = tokio::net::TcpSocket::new_v4().expect("the system gives a socket");
    socket
        .set_reuseaddr(true)
        .expect("a new socket takes options");
    socket.bind(([127, 0, 0, 1], port).into()).is_ok()
}
