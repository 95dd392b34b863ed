//! The list of leaks, grouped by cause, and dismissing them.

use askama::Template;
use axum::Extension;
use axum::http::HeaderMap;
use axum::response::Redirect;
use serde::Deserialize;
use setpiece_core::{Error, InstanceId, Refusal};
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::instances::Filter;
use setpiece_queue::use_cases::leaks::{self, Leak};

use super::form::{Filled, Form, back};
use super::format;
use super::page::{Page, Section};
use super::paging::Paging;
use crate::extract::Path;
use crate::problem::Result;

/// Each leak costs a recipe's resolution and its redaction.
const PAGE: u32 = 20;

#[derive(Template)]
#[template(path = "leaks.html")]
struct List {
    /// The page's leaks, with those that failed alike together.
    groups: Vec<Vec<Leak>>,
    /// The ids of all of them, by which the script notices that the list has changed.
    version: String,
    is_whole_list: bool,
    paging: Paging,
    session: Session,
}

#[derive(Deserialize)]
pub struct Chosen {
    /// Separated by spaces.
    ids: String,
}

pub async fn list(
    Extension(session): Extension<Session>,
    Filled(mut filter): Filled<Filter>,
) -> Result<Page> {
    let is_whole_list = filter == Filter::default();
    filter.limit.get_or_insert(PAGE);
    let leaks = leaks::list(&session, &filter).await?;
    let list = List {
        paging: leaks::neighbours(&session, &filter, &leaks).await?.into(),
        version: ids_of(&leaks),
        groups: by_cause(leaks),
        is_whole_list,
        session,
    };
    Page::new(Section::Leaks, "Leaks", &list)
}

pub async fn dismiss(
    Extension(session): Extension<Session>,
    Path(id): Path<InstanceId>,
    headers: HeaderMap,
) -> Result<Redirect> {
    leaks::dismiss(&session.admin()?, id).await?;
    Ok(back(&headers, "/ui/leaks"))
}

pub async fn dismiss_many(
    Extension(session): Extension<Session>,
    headers: HeaderMap,
    Form(chosen): Form<Chosen>,
) -> Result<Redirect> {
    let admin = session.admin()?;
    for id in chosen.ids.split_whitespace() {
        let id = id
            .parse()
            .map_err(|_| Error::invalid("that is not an instance's id"))?;
        match leaks::dismiss(&admin, id).await {
            // Its teardown has succeeded since the page was shown.
            Err(error) if error.is(Refusal::Conflict) => {}
            result => _ = result?,
        }
    }
    Ok(back(&headers, "/ui/leaks"))
}

fn by_cause(leaks: Vec<Leak>) -> Vec<Vec<Leak>> {
    let mut groups: Vec<Vec<Leak>> = Vec::new();
    for leak in leaks {
        let is_alike = |first: &Leak| first.cause == leak.cause && first.app == leak.app;
        match groups.iter_mut().find(|group| is_alike(&group[0])) {
            Some(group) => group.push(leak),
            None => groups.push(vec![leak]),
        }
    }
    groups
}

fn ids_of(leaks: &[Leak]) -> String {
    let ids: Vec<_> = leaks.iter().map(|leak| leak.id.to_string()).collect();
    ids.join(" ")
}
