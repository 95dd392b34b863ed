//! One tab, in a browser context of its own.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::{emulation, fetch, network, page, target};
use serde_json::{Value, json};
use setpiece_checks::http::Actor;
use tokio::sync::mpsc::UnboundedReceiver;
use url::Url;

use crate::access::Access;
use crate::activity::{Activity, Effects, QUIET_TIME};
use crate::connection::{Event, Session, lock};
use crate::context::Context;
use crate::error::BrowserError;
use crate::guard::{EMPTY_PAGE, Guard};
use crate::references::References;
use crate::script::{Scripts, call_of};

const WIDTH: i64 = 1280;
const HEIGHT: i64 = 720;
const LOAD_TIME: Duration = Duration::from_secs(30);

/// It closes when it is dropped, and its cookies and storage go with it.
pub struct Tab {
    pub access: Access,
    pub(crate) session: Session,
    pub(crate) scripts: Scripts,
    pub(crate) references: Mutex<References>,
    activity: Arc<Mutex<Activity>>,
    context: Context,
}

impl Tab {
    pub(crate) async fn open(
        browser: &Session,
        guard: Guard,
        actor: &Actor,
    ) -> Result<Self, BrowserError> {
        let context = Context::new(browser, &guard.access).await?;
        context.set_cookies(actor, &guard.access.app).await?;
        let mut create = target::CreateTargetParams::new("about:blank");
        create.browser_context_id = Some(context.id.clone());
        let target_id = browser.call(create).await?.target_id;
        let mut attach = target::AttachToTargetParams::new(target_id.clone());
        attach.flatten = Some(true);
        let (session, events) = browser.of_tab(browser.call(attach).await?.session_id.into());

        // A tab's main frame has the same id as the tab.
        let main_frame = String::from(target_id);
        let tab = Self {
            access: guard.access.clone(),
            scripts: Scripts::new(session.clone(), main_frame.clone()),
            references: Mutex::default(),
            activity: Arc::new(Mutex::new(Activity::new(main_frame))),
            session: session.clone(),
            context,
        };
        tokio::spawn(follow_events(events, session, guard, tab.activity.clone()));
        tab.set_up().await?;
        tab.set_local_storage(&actor.local_storage).await?;
        Ok(tab)
    }

    async fn set_up(&self) -> Result<(), BrowserError> {
        let session = &self.session;
        session.call(page::EnableParams::default()).await?;
        session.call(network::EnableParams::default()).await?;
        session.call(fetch::EnableParams::default()).await?;
        // The guard would not see the requests that a service worker makes for the page.
        let no_service_worker = network::SetBypassServiceWorkerParams::new(true);
        session.call(no_service_worker).await?;
        let size = emulation::SetDeviceMetricsOverrideParams::new(WIDTH, HEIGHT, 1.0, false);
        session.call(size).await?;
        let has_focus = emulation::SetFocusEmulationEnabledParams::new(true);
        session.call(has_focus).await?;
        let file_choosers = page::SetInterceptFileChooserDialogParams::new(true);
        session.call(file_choosers).await?;
        let one_tab = format!("({})()", call_of("keepToOneTab"));
        let on_each_page = page::AddScriptToEvaluateOnNewDocumentParams::new(one_tab);
        session.call(on_each_page).await?;
        Ok(())
    }

    async fn set_local_storage(&self, items: &[(String, String)]) -> Result<(), BrowserError> {
        if items.is_empty() {
            return Ok(());
        }
        let origin = self.access.app.origin().ascii_serialization();
        self.load(format!("{origin}{EMPTY_PAGE}")).await?;
        self.scripts.on_page("store", json!(items)).await?;
        // The empty page is no answer from the app.
        self.activity().status = None;
        Ok(())
    }

    pub(crate) fn activity(&self) -> MutexGuard<'_, Activity> {
        lock(&self.activity)
    }

    pub fn url(&self) -> String {
        self.activity().url.clone()
    }

    /// The status of the page. It is `None` if the tab shows no page of the app.
    pub fn status(&self) -> Option<u16> {
        self.activity().status
    }

    /// The names and values of all the tab's cookies.
    pub async fn cookies(&self) -> Result<Vec<(String, String)>, BrowserError> {
        self.context.cookies().await
    }

    /// Goes to an address of the app, and waits for its page to settle.
    pub async fn go_to(&self, url: &Url) -> Result<Effects, BrowserError> {
        let url = self.access.through_proxy(url).unwrap_or(url.clone());
        // The guard sees only HTTP, so `file:` and `javascript:` have to be refused here.
        if !self.access.is_app(&url) {
            let message = "the address is outside the app".into();
            return Err(BrowserError::NotPossible(message));
        }
        self.load(url.into()).await
    }

    async fn load(&self, url: String) -> Result<Effects, BrowserError> {
        self.act(self.session.call(page::NavigateParams::new(url)))
            .await
    }

    /// Gives the page a second, and waits again for the requests that are still open.
    pub async fn wait(&self) -> Result<Effects, BrowserError> {
        let pause = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            Ok(())
        };
        self.settle_after(pause).await
    }

    /// Carries an action out, and waits for what it has started.
    pub(crate) async fn act<T>(
        &self,
        action: impl Future<Output = Result<T, BrowserError>>,
    ) -> Result<Effects, BrowserError> {
        self.activity().forget_requests();
        self.settle_after(action).await
    }

    async fn settle_after<T>(
        &self,
        action: impl Future<Output = Result<T, BrowserError>>,
    ) -> Result<Effects, BrowserError> {
        let settling = async {
            action.await?;
            self.activity().start_waiting();
            loop {
                // On a busy machine, time alone does not show that the page has had its turn.
                // This fails if the page is being replaced, which the events then show.
                _ = self.scripts.on_page("nextFrame", Value::Null).await;
                tokio::time::sleep(QUIET_TIME).await;
                if self.activity().is_settled() {
                    return Ok::<_, BrowserError>(());
                }
            }
        };
        match tokio::time::timeout(LOAD_TIME, settling).await {
            Ok(result) => result?,
            Err(_) => {
                self.session.call(page::StopLoadingParams {}).await?;
                let limit = humantime::format_duration(LOAD_TIME);
                self.activity().effects.error = Some(format!("the page did not load in {limit}"));
            }
        }
        Ok(self.activity().take_effects())
    }
}

/// It ends when the tab closes.
async fn follow_events(
    mut events: UnboundedReceiver<Event>,
    session: Session,
    guard: Guard,
    activity: Arc<Mutex<Activity>>,
) {
    while let Some(event) = events.recv().await {
        let mut activity = lock(&activity);
        activity.apply(&event);
        if event.method == "Fetch.requestPaused"
            && let Some(reason) = guard.handle(&session, &event.params, &activity.main_frame)
        {
            activity.effects.error = Some(format!("the page was not loaded, since {reason}"));
        }
        // An open dialog would block the page.
        if event.method == "Page.javascriptDialogOpening" {
            session.send(page::HandleJavaScriptDialogParams::new(true));
        }
    }
}
