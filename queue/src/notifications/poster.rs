//! The task that takes a turn, and posts what is new.

use std::time::Duration;

use setpiece_common::http::{self, Clients};
use setpiece_core::settings::variable;
use setpiece_core::{Error, Result};
use setpiece_store::{LONGEST_NOTIFICATION_PAUSE, Store};
use url::Url;

use super::{message, troubles};

const ASK_FOR_TURN_EVERY: Duration = Duration::from_secs(1);
/// The pause between two turns, which is also the time in which troubles gather into one message.
const PAUSE: Duration = Duration::from_secs(5);
const POST_TIMEOUT: Duration = Duration::from_secs(10);
/// If a process dies during its turn, another takes over after this long.
const LONGEST_TURN: Duration = Duration::from_secs(30);

/// Where notifications go. It has no `Debug`, since the URL is a secret.
pub struct Poster {
    url: Url,
    clients: Clients,
}

/// Why a post failed, in words that do not repeat the URL.
struct NotPosted {
    cause: String,
    retry_after: Duration,
}

impl Poster {
    /// `None` if `SETPIECE_NOTIFY_URL` is not set.
    pub fn from_env() -> Result<Option<Self>> {
        let Some(text) = variable("SETPIECE_NOTIFY_URL") else {
            return Ok(None);
        };
        let url = http::parse_url(&text)
            .map_err(|rule| Error::Setting(format!("SETPIECE_NOTIFY_URL {rule}")))?;
        Ok(Some(Self {
            url,
            clients: Clients::default(),
        }))
    }

    pub async fn run(self, store: Store) {
        loop {
            tokio::time::sleep(ASK_FOR_TURN_EVERY).await;
            if let Err(error) = self.take_turn(&store).await {
                tracing::warn!(%error, "notifications will be looked for again");
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn take_turn(&self, store: &Store) -> Result<()> {
        if !store.take_notification_turn(LONGEST_TURN).await? {
            return Ok(());
        }
        let troubles = troubles::unposted(store).await?;
        let mut pause = PAUSE;
        if !troubles.is_empty() {
            match self.post(message::body(&troubles)).await {
                Ok(()) => {
                    let posted = troubles.iter().map(|it| (it.kind, it.key)).collect();
                    store.mark_posted(posted).await?;
                }
                Err(NotPosted { cause, retry_after }) => {
                    tracing::warn!("a notification was not taken, and will be sent again: {cause}");
                    pause = retry_after.clamp(PAUSE, LONGEST_NOTIFICATION_PAUSE);
                }
            }
        }
        Ok(store.end_notification_turn(pause).await?)
    }

    async fn post(&self, body: String) -> Result<(), NotPosted> {
        let unsent = |error| NotPosted {
            cause: http::cause(&error),
            retry_after: Duration::ZERO,
        };
        let client = self.clients.for_url(&self.url).map_err(unsent)?;
        let request = client
            .post(self.url.clone())
            .header("content-type", "application/json")
            .timeout(POST_TIMEOUT)
            .body(body);
        let response = request.send().await.map_err(unsent)?;
        if response.status().is_success() {
            return Ok(());
        }
        let header = response.headers().get("retry-after");
        let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
        Err(NotPosted {
            cause: format!("SETPIECE_NOTIFY_URL answered {}", response.status()),
            retry_after: Duration::from_secs(seconds.unwrap_or_default()),
        })
    }
}
