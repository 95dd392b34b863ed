//! Going from page to page by their links.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use setpiece_checks::http::Actor;
use setpiece_common::redact::{Redactor, is_sensitive};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::elements::{self, Found, Kind};
use super::frontier::{Frontier, page_address};
use super::listing::{Listing, Page, Skipped};
use crate::access::Access;
use crate::activity::ApiCall;
use crate::browser::Browser;
use crate::error::BrowserError;
use crate::sign_out::is_sign_out;
use crate::tab::Tab;

/// A shorter cookie, such as `theme=dark`, is taken for a setting unless its name says otherwise.
const SHORTEST_SECRET_COOKIE: usize = 16;

pub struct Crawl {
    pub start: Url,
    pub max_pages: usize,
    pub time_limit: Duration,
    /// Other origins that pages may load scripts, styles and data from.
    pub other_origins: Vec<Url>,
    /// An address whose path or query has one of these in it is not loaded.
    pub skips: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum CrawlError {
    #[error("cannot crawl {url}: {reason}")]
    NoPage { url: String, reason: String },
    #[error(transparent)]
    Browser(#[from] BrowserError),
}

/// A page as it was read. It is masked only at the end, since a later page may show what was a credential.
struct Visit {
    url: Url,
    status: u16,
    title: String,
    elements: Vec<Found>,
    api_calls: Vec<ApiCall>,
}

struct Walk {
    tab: Tab,
    frontier: Frontier,
    visits: Vec<Visit>,
    visited: HashSet<Url>,
    /// Each address with the reason why it gave no page.
    skipped: BTreeMap<Url, String>,
    redactor: Redactor,
}

impl Crawl {
    pub async fn run(&self, browser: &Browser, actor: &Actor) -> Result<Listing, CrawlError> {
        let access = Access {
            app: self.start.clone(),
            behind_proxy: None,
            other_origins: self.other_origins.clone(),
            read_only_skips: Some(self.skips.clone()),
        };
        let mut walk = Walk {
            tab: browser.open(access, actor).await?,
            frontier: Frontier::default(),
            visits: Vec::new(),
            visited: HashSet::new(),
            skipped: BTreeMap::new(),
            redactor: Redactor::default(),
        };
        actor.register_secrets(&mut walk.redactor);
        walk.frontier.add(page_address(self.start.clone()));

        let deadline = Instant::now() + self.time_limit;
        while walk.visits.len() < self.max_pages
            && let Some(url) = walk.frontier.next()
        {
            walk.redactor.learn_parameters(url.as_str());
            match timeout_at(deadline, walk.visit(&url)).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) if error.is_recoverable() => walk.skip(url, &error.to_string()),
                // The tab is stuck, but the pages before this one are still worth listing.
                Ok(Err(error @ BrowserError::NoAnswer(_))) => {
                    walk.skip(url, &error.to_string());
                    break;
                }
                Ok(Err(error)) => return Err(error.into()),
                Err(_) => {
                    walk.skip(url, "the time limit was reached");
                    break;
                }
            }
        }

        let mut listing = walk.into_listing();
        if listing.pages.is_empty()
            && let Some(Skipped { url, reason }) = listing.skipped.pop()
        {
            let url = listing.origin + &url;
            return Err(CrawlError::NoPage { url, reason });
        }
        Ok(listing)
    }
}

impl Walk {
    async fn visit(&mut self, url: &Url) -> Result<(), BrowserError> {
        let page_before = self.tab.url();
        let effects = self.tab.go_to(url).await?;
        for (name, value) in self.tab.cookies().await? {
            if is_sensitive(&name) || value.len() >= SHORTEST_SECRET_COOKIE {
                self.redactor.learn_text(&value);
            }
        }
        // After a download or a refused redirect, the tab still shows the page before.
        let has_moved = effects.status.is_some() || self.tab.url() != page_before;
        let (true, Some(status), Ok(reached)) =
            (has_moved, self.tab.status(), Url::parse(&self.tab.url()))
        else {
            let reason = match (effects.status, effects.error) {
                (Some(status), _) => format!("it answered {status}, with no page"),
                (None, Some(error)) => error,
                (None, None) => "it is not a page".into(),
            };
            return Err(BrowserError::NotPossible(reason));
        };
        let reached = page_address(reached);
        // Several addresses may redirect to one page.
        if !self.visited.insert(reached.clone()) {
            return Ok(());
        }
        self.frontier.exclude(&reached);

        let (title, elements) = elements::find(&self.tab).await?;
        for link in elements.iter().filter(|it| it.kind == Kind::Link) {
            self.consider(link);
        }
        self.visits.push(Visit {
            url: reached,
            status,
            title,
            elements,
            api_calls: effects.api_calls,
        });
        Ok(())
    }

    /// Queues the link's address, if it is within the app and safe to load.
    fn consider(&mut self, link: &Found) {
        let Some(Ok(url)) = link.details.url.as_deref().map(Url::parse) else {
            return;
        };
        let url = page_address(url);
        // A link such as `href="#"` stands for a script, and says nothing of the page that it points at.
        if !self.tab.access.is_app(&url) || self.visited.contains(&url) {
            return;
        }
        if let Some(reason) = self.tab.access.reason_to_avoid(&url) {
            self.skip(url, reason);
        } else if is_sign_out(&link.name) {
            self.skip(url, "it signs out");
        } else if link.details.method.as_ref().is_none_or(|it| it == "GET") {
            self.frontier.add(url);
        }
    }

    fn skip(&mut self, url: Url, reason: &str) {
        self.frontier.exclude(&url);
        self.skipped.entry(url).or_insert(reason.to_owned());
    }

    fn into_listing(mut self) -> Listing {
        for visit in &self.visits {
            self.redactor.learn_parameters(visit.url.as_str());
            let of_elements = visit.elements.iter().flat_map(|it| &it.details.url);
            for url in of_elements.chain(visit.api_calls.iter().map(|it| &it.url)) {
                self.redactor.learn_parameters(url);
            }
        }
        let (access, redactor) = (&self.tab.access, &self.redactor);
        let shown = |url: &str| redactor.text(&access.shown(url));
        let mut listing = Listing {
            origin: access.app.origin().ascii_serialization(),
            not_visited: self.frontier.len(),
            ..Listing::default()
        };
        for visit in self.visits {
            let mut page = Page {
                url: shown(visit.url.as_str()),
                status: visit.status,
                title: redactor.text(&visit.title),
                ..Page::default()
            };
            elements::add_to(&mut page, &visit.elements, access, redactor);
            for mut call in visit.api_calls {
                call.url = shown(&call.url);
                if !page.api_calls.contains(&call) {
                    page.api_calls.push(call);
                }
            }
            listing.pages.push(page);
        }
        for (url, reason) in self.skipped {
            let url = shown(url.as_str());
            listing.skipped.push(Skipped { url, reason });
        }
        listing
    }
}
