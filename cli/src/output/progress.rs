//! Spinners and progress bars. They show only on a terminal, and go when they are dropped.

use std::fmt::Display;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};

use super::inert::inert;

/// The bar that is on the screen. Other output has to make room for it.
static BAR: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// A bar for work whose size is known.
pub fn bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos} of {len}, {eta} left  {msg}")
        .expect("the template is a constant");
    let bar = ticking(ProgressBar::new(length).with_style(style));
    *BAR.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
    bar
}

pub fn current_bar() -> Option<ProgressBar> {
    let latest = BAR.lock().unwrap_or_else(PoisonError::into_inner);
    let bar = latest.as_ref()?.upgrade()?;
    if bar.is_finished() { None } else { Some(bar) }
}

/// A spinner for work whose size is not known. It stays hidden while there is a bar.
pub fn spinner(message: impl Display) -> ProgressBar {
    if current_bar().is_some() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})")
        .expect("the template is a constant");
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_message(inert(&message.to_string()));
    ticking(spinner)
}

/// Shows a spinner until `work` has ended.
pub async fn while_waiting<T>(message: impl Display, work: impl Future<Output = T>) -> T {
    let _spinner = spinner(message);
    work.await
}

fn ticking(bar: ProgressBar) -> ProgressBar {
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar.with_finish(ProgressFinish::AndClear)
}
