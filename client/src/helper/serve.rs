//! Answering a test process's requests until it ends.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use serde_json::value::RawValue;
use setpiece_common::json;
use tokio::sync::OnceCell;
use tokio::task::LocalSet;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::pipes;
use super::protocol::{Operation, Reply, Report, Request};
use super::session::Session;

/// A test process that has asked for the last report, and does not read it, is not waited for.
const LAST_REPLY_PATIENCE: Duration = Duration::from_secs(5);

/// Answers the requests on standard input, and then removes all data that is still held. It does
/// that when it is asked to, when the input closes, when the parent process dies, or when `stop` ends.
///
/// `start` is called at the first request. If it fails, its message is that request's answer, and
/// the next request calls it again.
pub async fn serve(
    start: impl AsyncFn() -> Result<Session, String> + 'static,
    stop: impl Future<Output = ()>,
) {
    let helper = Rc::new(Helper {
        start,
        session: OnceCell::new(),
    });
    let work = async {
        let finish_request = answer_requests(&helper, stop).await;
        let mut report = Report::default();
        if let Some(session) = helper.session.get() {
            report = session.finish().await;
        }
        if let Some(id) = finish_request {
            let sending = pipes::send(&Reply::new(id, Ok(json::raw(&report))));
            _ = timeout(LAST_REPLY_PATIENCE, sending).await;
        }
    };
    LocalSet::new().run_until(work).await;
}

/// Returns when no request is under way any more, with the id of the `finish` request if one came.
async fn answer_requests(
    helper: &Rc<Helper<impl AsyncFn() -> Result<Session, String> + 'static>>,
    stop: impl Future<Output = ()>,
) -> Option<u64> {
    let mut lines = pipes::input_lines();
    let mut stop = pin!(stop);
    let mut parent_death = pin!(pipes::parent_death());
    let under_way = TaskTracker::new();
    let finish_request = loop {
        let line = tokio::select! {
            line = lines.recv() => line,
            () = &mut stop => None,
            () = &mut parent_death => None,
        };
        let Some(line) = line else {
            break None;
        };
        let Ok(Request { id, operation }) = serde_json::from_str(&line) else {
            pipes::send(&Reply::to_unreadable(&line));
            continue;
        };
        if matches!(operation, Operation::Finish) {
            break Some(id);
        }
        let helper = helper.clone();
        under_way.spawn_local(async move {
            pipes::send(&Reply::new(id, helper.answer(operation).await));
        });
    };
    if let Some(session) = helper.session.get() {
        session.stop_looking_ahead();
    }
    // An `up` is never given up halfway, since only its answer says what there is to remove.
    under_way.close();
    under_way.wait().await;
    finish_request
}

struct Helper<Start> {
    start: Start,
    session: OnceCell<Rc<Session>>,
}

impl<Start: AsyncFn() -> Result<Session, String>> Helper<Start> {
    async fn answer(&self, operation: Operation) -> Result<Box<RawValue>, String> {
        let start = || async { (self.start)().await.map(Rc::new) };
        let session = self.session.get_or_try_init(start).await?;
        match operation {
            Operation::Up(up) => session.up(up).await,
            Operation::Login { instance, alias } => {
                Ok(json::raw(&session.log_in(instance, alias).await?))
            }
            Operation::Down { instance, failed } => {
                Ok(json::raw(&session.down(instance, failed).await))
            }
            Operation::Finish => unreachable!("it ends the loop that reads requests"),
        }
    }
}
