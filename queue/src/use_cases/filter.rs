//! Which instances a list shows, and how it is cut into pages.

use serde::{Deserialize, Serialize};
use setpiece_core::lifecycle::{self, Status};
use setpiece_core::{Error, InstanceId, Result, limits, names};
use setpiece_store::Selection;
use utoipa::{IntoParams, ToSchema};

use super::session::Session;
use super::view::Subject;

const DEFAULT_PAGE: u32 = 50;

/// The steps of an instance that can fail.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Its `up`.
    Up,
    /// Its teardown.
    Teardown,
}

/// The filters of the pages beside one, where there are any.
#[derive(Default)]
pub struct Neighbours {
    /// The page before.
    pub newer: Option<Filter>,
    /// The page after.
    pub older: Option<Filter>,
}

/// Which instances a list shows.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only this app's.
    pub app: Option<String>,
    /// Only this deployment's. Needs `app`.
    pub deployment: Option<String>,
    /// Only those of this scenario.
    pub scenario: Option<String>,
    /// Only those with this status.
    #[param(inline)]
    pub status: Option<Status>,
    /// Only those whose `up` failed, whatever their status is now, or whose teardown is failing or was given up.
    #[param(inline)]
    pub failed: Option<Step>,
    /// Only those with this subject, as `kind:id`. Needs `app`.
    pub subject: Option<String>,
    /// The id of the last item of the page before.
    #[param(value_type = Option<Uuid>)]
    pub cursor: Option<InstanceId>,
    /// How many to show.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

impl Filter {
    /// The filter of the next page, if a page of `shown` items that ends with `last` is full.
    pub fn next_page(&self, shown: usize, last: Option<InstanceId>) -> Option<Self> {
        if shown != self.limit.unwrap_or(DEFAULT_PAGE) as usize {
            return None;
        }
        Some(Self {
            cursor: last,
            ..self.clone()
        })
    }

    /// Narrows a selection to what the filter asks for and the caller may see.
    pub(super) async fn narrow(
        &self,
        session: &Session,
        mut selection: Selection,
    ) -> Result<Selection> {
        let app = session.app_of_list(self.app.as_deref()).await?;
        if app.is_none() && (self.deployment.is_some() || self.subject.is_some()) {
            return Err(Error::invalid(
                "a deployment or a subject belongs to one app: name it too",
            ));
        }
        if let (Some(app), Some(name)) = (&app, &self.deployment) {
            selection = selection.deployment(Some(app.deployment(name)?.id));
        }
        if let (Some(app), Some(subject)) = (&app, &self.subject) {
            let subject: Subject = subject.parse().map_err(Error::invalid)?;
            selection = selection.subject(app.info.id, &subject.to_string());
        }
        selection = match self.failed {
            Some(Step::Up) => selection.up_failed(),
            Some(Step::Teardown) => selection.teardown_failed(),
            None => selection,
        };
        Ok(selection
            .status(self.status)
            .app(app.map(|app| app.info.id))
            .scenario(self.scenario.as_deref())
            .before(self.cursor))
    }

    /// Looks on both sides of a page of `shown` items that ends with `last`.
    pub(super) async fn neighbours(
        &self,
        session: &Session,
        selection: Selection,
        shown: usize,
        last: Option<InstanceId>,
    ) -> Result<Neighbours> {
        let store = session.store();
        let with_cursor = |cursor| Self {
            cursor,
            ..self.clone()
        };
        let all = with_cursor(None).narrow(session, selection).await?;
        let mut neighbours = Neighbours::default();
        if let Some(next) = self.next_page(shown, last)
            && !store
                .instances(all.clone().before(last), 1)
                .await?
                .is_empty()
        {
            neighbours.older = Some(next);
        }
        if let Some(cursor) = self.cursor {
            let size = self.limit.unwrap_or(DEFAULT_PAGE).into();
            neighbours.newer = Some(with_cursor(store.previous_cursor(all, cursor, size).await?));
        }
        Ok(neighbours)
    }

    pub(super) async fn page(
        &self,
        session: &Session,
        selection: Selection,
    ) -> Result<Vec<lifecycle::Instance>> {
        let selection = self.narrow(session, selection).await?;
        let limit = names::check_range(
            "`limit`",
            self.limit.unwrap_or(DEFAULT_PAGE),
            1,
            limits::PAGE,
        )?;
        Ok(session.store().instances(selection, limit.into()).await?)
    }
}
