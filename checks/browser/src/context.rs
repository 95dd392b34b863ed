//! A browser context: cookies, storage and a way to the network that no other tab shares.

use chromiumoxide_cdp::cdp::browser_protocol::browser::{
    BrowserContextId, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::{network, storage, target};
use serde_json::Value;
use setpiece_checks::http::{Actor, cookie_pairs, login_headers};
use setpiece_common::json::plain;
use url::Url;

use crate::access::{Access, DEAD_PROXY};
use crate::connection::Session;
use crate::error::BrowserError;

/// It is disposed of, with its tabs, when it is dropped.
pub(crate) struct Context {
    pub id: BrowserContextId,
    browser: Session,
}

impl Context {
    pub async fn new(browser: &Session, access: &Access) -> Result<Self, BrowserError> {
        let create = target::CreateBrowserContextParams {
            proxy_server: Some(DEAD_PROXY.into()),
            proxy_bypass_list: Some(access.proxy_bypass_list()),
            ..Default::default()
        };
        let context = Self {
            id: browser.call(create).await?.browser_context_id,
            browser: browser.clone(),
        };
        let mut no_downloads = SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::Deny);
        no_downloads.browser_context_id = Some(context.id.clone());
        browser.call(no_downloads).await?;
        Ok(context)
    }

    pub async fn set_cookies(&self, actor: &Actor, app: &Url) -> Result<(), BrowserError> {
        let headers = login_headers(&actor.headers, &actor.cookies);
        let Some((_, header)) = headers.iter().find(|(name, _)| name == "cookie") else {
            return Ok(());
        };
        let mut cookies = Vec::new();
        for (name, value) in cookie_pairs(header) {
            let mut cookie = network::CookieParam::new(&name, value);
            cookie.url = Some(app.origin().ascii_serialization());
            cookie.path = Some("/".into());
            // The browser takes a cookie with such a name only if it is secure.
            cookie.secure = Some(name.starts_with("__Secure-") || name.starts_with("__Host-"));
            cookies.push(cookie);
        }
        let mut set = storage::SetCookiesParams::new(cookies);
        set.browser_context_id = Some(self.id.clone());
        self.browser.call(set).await?;
        Ok(())
    }

    pub async fn cookies(&self) -> Result<Vec<(String, String)>, BrowserError> {
        let get = storage::GetCookiesParams {
            browser_context_id: Some(self.id.clone()),
        };
        let answer: Value = self.browser.call_as(get).await?;
        let mut cookies = Vec::new();
        for cookie in answer["cookies"].as_array().into_iter().flatten() {
            cookies.push((plain(&cookie["name"]), plain(&cookie["value"])));
        }
        Ok(cookies)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let dispose = target::DisposeBrowserContextParams::new(self.id.clone());
        self.browser.send(dispose);
    }
}
