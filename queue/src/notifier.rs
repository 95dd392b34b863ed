//! Passes other processes' notices on to the committer.

use std::time::Duration;

use setpiece_store::Result;

use crate::handle::{Message, Queue};
use crate::notice::Notice;

pub async fn listen(queue: Queue) {
    let mut has_warned = false;
    loop {
        if let Err(error) = listen_until_broken(&queue, &mut has_warned).await
            && !has_warned
        {
            tracing::warn!(%error, "LISTEN has failed, so other processes' work is found by polling until it works again");
            has_warned = true;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn listen_until_broken(queue: &Queue, has_warned: &mut bool) -> Result<()> {
    let Some(mut listener) = queue.store.listen().await? else {
        return Ok(());
    };
    *has_warned = false;
    loop {
        let (sender, notice) = Notice::parse(&listener.next().await?);
        if sender != Some(queue.lease.id()) {
            queue.lease.note_peer();
            queue.send(Message::Notice(notice));
        }
    }
}
