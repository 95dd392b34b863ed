//! Carrying the repairer's connections to the hosts that the user has allowed.
//!
//! Inside, each host's name leads to a port that the attempt's process listens on. The bytes are
//! passed on as they are, so TLS still ends at the real server, and no client needs a setting.

use std::io;
use std::net::IpAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use super::access::AllowedHost;

pub struct Forwarder {
    hosts: Vec<AllowedHost>,
    /// Its thread stays in the machine's network. It is `None` if no host is allowed.
    outside: Option<Runtime>,
}

impl Forwarder {
    /// This must be called while the thread is still in the machine's network.
    pub fn new(hosts: &[AllowedHost]) -> io::Result<Self> {
        let mut outside = None;
        if !hosts.is_empty() {
            let mut builder = Builder::new_multi_thread();
            outside = Some(builder.worker_threads(1).enable_all().build()?);
        }
        let hosts = hosts.to_vec();
        Ok(Self { hosts, outside })
    }

    /// Listens in the calling thread's network, until what it gives is dropped.
    pub fn open(&self) -> io::Result<JoinSet<io::Result<()>>> {
        let mut listeners = JoinSet::new();
        let Some(outside) = &self.outside else {
            return Ok(listeners);
        };
        for host in &self.hosts {
            let listener =
                listen(host.address_inside(&self.hosts), host.port).map_err(|error| {
                    io::Error::other(format!("{}:{}: {error}", host.host, host.port))
                })?;
            listeners.spawn_on(serve(listener, host.clone()), outside.handle());
        }
        Ok(listeners)
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        // A plain drop would block, which async code may not do.
        if let Some(runtime) = self.outside.take() {
            runtime.shutdown_background();
        }
    }
}

fn listen(address: IpAddr, port: u16) -> io::Result<std::net::TcpListener> {
    if !address.is_loopback() {
        let added = std::process::Command::new("ip")
            .args(["address", "replace", &address.to_string(), "dev", "lo"])
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .status();
        if !added.is_ok_and(|status| status.success()) {
            return Err(io::Error::other("an IP address needs `ip`, from iproute2"));
        }
    }
    let listener = std::net::TcpListener::bind((address, port))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

async fn serve(listener: std::net::TcpListener, host: AllowedHost) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                connections.spawn(carry(accepted?.0, host.clone()));
            }
            // After an error, the repairer sees its connection closed.
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn carry(mut inside: TcpStream, host: AllowedHost) -> io::Result<()> {
    let mut outside = TcpStream::connect((host.host, host.port)).await?;
    inside.set_nodelay(true)?;
    outside.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut inside, &mut outside).await?;
    Ok(())
}
