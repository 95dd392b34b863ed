//! Lets callers who want the same thing at the same time share one piece of work.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Instant;

use foldhash::HashMap;

/// Which results are new enough for a caller.
#[derive(Clone, Copy)]
pub enum Accept {
    /// One whose work began after the caller arrived. A read then shows every earlier write.
    StartedLater,
    /// Also one whose work was under way when the caller arrived.
    EndedLater,
}

/// Runs one piece of work at a time for each key, and hands its result to those who waited.
pub struct SharedWork<K, V> {
    accept: Accept,
    turns: Mutex<HashMap<K, Weak<Turn<V>>>>,
}

/// Holds the last result for a key, with the latest moment of arrival that it can serve.
type Turn<V> = tokio::sync::Mutex<Option<(Instant, V)>>;

impl<K: Eq + Hash, V: Clone> SharedWork<K, V> {
    /// Nothing is kept once the last caller for a key has its result.
    pub fn new(accept: Accept) -> Self {
        Self {
            accept,
            turns: Mutex::default(),
        }
    }

    /// Gives the result of `work`, or that of another caller's work for the same key.
    pub async fn run(&self, key: K, work: impl Future<Output = V>) -> V {
        let arrived = Instant::now();
        let turn = self.turn_for(key);
        let mut last = turn.lock().await;
        if let Some((serves_until, result)) = &*last
            && arrived < *serves_until
        {
            return result.clone();
        }
        let started = Instant::now();
        let result = work.await;
        let serves_until = match self.accept {
            Accept::StartedLater => started,
            Accept::EndedLater => Instant::now(),
        };
        *last = Some((serves_until, result.clone()));
        result
    }

    fn turn_for(&self, key: K) -> Arc<Turn<V>> {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(turn) = turns.get(&key).and_then(Weak::upgrade) {
            return turn;
        }
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = Arc::default();
        turns.insert(key, Arc::downgrade(&turn));
        turn
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn callers_who_arrive_during_the_work_share_it_or_the_next() {
        for (accept, expected) in [
            (Accept::EndedLater, [1, 1, 1, 1]),
            (Accept::StartedLater, [1, 2, 2, 2]),
        ] {
            let shared = SharedWork::new(accept);
            let runs = Cell::new(0);
            let work = async || {
                tokio::task::yield_now().await;
                runs.set(runs.get() + 1);
                runs.get()
            };
            let results = join_all((0..4).map(|_| shared.run("key", work()))).await;
            assert_eq!(results, expected);
            assert_eq!(shared.run("key", work()).await, expected[3] + 1);
        }
    }
}
