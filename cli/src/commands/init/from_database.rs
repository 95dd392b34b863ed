//! A first recipe for the built-in endpoint, and a login for the frameworks that we can recognise.

use serde_json::{Value, json};
use setpiece_database::Summary;

pub struct Start {
    pub recipes: Value,
    /// The text of a login contract.
    pub login: Option<&'static str>,
    /// Tables that logging in adds rows to, and that nothing ties to a user.
    pub ignored: Vec<&'static str>,
}

pub fn start(summary: &Summary) -> Option<Start> {
    let mut start = Start {
        recipes: summary.recipe_file.clone()?,
        login: None,
        ignored: Vec::new(),
    };
    let Some(users) = &summary.login else {
        return Some(start);
    };
    let table = |name: &str| summary.tables.iter().find(|table| table.name == name);
    let has_admin_site = table("django_admin_log")
        .or(table("wagtailcore_page"))
        .is_some();
    let recipe = &mut start.recipes["recipes"][0];
    match users.algorithm {
        Some("better-auth") => start.login = Some(include_str!("better-auth.yaml")),
        Some("django") if has_admin_site && users.name_column.as_deref() == Some("username") => {
            start.login = Some(include_str!("django.yaml"));
            start
                .ignored
                .extend(table("django_session").map(|_| "django_session"));
            for column in table(&users.table).into_iter().flat_map(|it| &it.columns) {
                if column == "is_staff" || column == "is_superuser" {
                    recipe["create"][&users.table][0][column] = json!(true);
                }
            }
        }
        _ => return Some(start),
    }
    recipe["login"] = json!("user");
    Some(start)
}
