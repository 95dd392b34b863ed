//! What `setpiece init` needs: the tables, the likely login, and a first recipe.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::fill::{self, Lookups, Seed};
use crate::guard::larger_than;
use crate::schema::{Kind, Schema, Table, plain, tables_named};
use crate::sql::Session;
use crate::up::read_lookups;

/// The database at a glance.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// All of the app's tables, by name.
    pub tables: Vec<TableSummary>,
    /// Where users seem to be kept.
    pub login: Option<Login>,
    /// A whole recipe file with one recipe, `standard`. There is none if no table can be filled.
    pub recipe_file: Option<Value>,
}

/// One table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TableSummary {
    /// The name that recipes use.
    pub name: String,
    /// Its columns' names.
    pub columns: Vec<String>,
    /// The tables that it requires a row of.
    pub requires: Vec<String>,
    /// Whether it holds any row.
    pub has_rows: bool,
}

/// The likely table of users. The recipe has one record of it, with the alias `user`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    /// The table's name.
    pub table: String,
    /// The column that a user logs in with: a user name, or else an e-mail address.
    pub name_column: Option<String>,
    /// Where the password's hash is, as `table.column`. The recipe's variable `password` is the password.
    pub password_column: Option<String>,
    /// The likely algorithm of that hash, as a recipe names it.
    pub algorithm: Option<&'static str>,
}

const NAME_COLUMNS: &[&str] = &["username", "login", "email", "emailaddress"];
const PASSWORD_COLUMNS: &[&str] = &[
    "password",
    "passwordhash",
    "hashedpassword",
    "encryptedpassword",
    "passworddigest",
    "passwd",
    "pwdhash",
];
/// Booleans are filled as false, which in these columns would lock the user out.
const ENABLING_COLUMNS: &[&str] = &[
    "isactive",
    "active",
    "enabled",
    "emailverified",
    "verified",
    "confirmed",
];

pub async fn summarise(session: &mut Session, schema: &Schema) -> Result<Summary> {
    let readable: Vec<usize> = (0..schema.tables.len())
        .filter(|&table| schema.tables[table].is_readable)
        .collect();
    let with_rows = larger_than(session, schema, &readable, 0).await?;
    let lookups = read_lookups(session, schema).await?;
    let mut summary = Summary {
        tables: Vec::new(),
        login: None,
        recipe_file: None,
    };
    for (number, table) in schema.tables.iter().enumerate() {
        let required = schema
            .parent_keys(number)
            .filter(|key| schema.is_required(key));
        summary.tables.push(TableSummary {
            name: table.model.clone(),
            columns: table
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect(),
            requires: required
                .map(|key| schema.tables[key.parent].model.clone())
                .collect(),
            has_rows: with_rows.contains(&number),
        });
    }

    if let Some(users) = user_table(schema) {
        let (login, create) = user_records(schema, users);
        if can_plan(schema, &lookups, &create) {
            summary.recipe_file = Some(recipe_file(create, login.algorithm));
            summary.login = Some(login);
            return Ok(summary);
        }
    }
    // The table that most others refer to is likely the heart of the app.
    let mut tables: Vec<&Table> = schema
        .tables
        .iter()
        .filter(|table| table.is_readable && !table.is_lookup)
        .collect();
    tables.sort_by_key(|table| std::cmp::Reverse(table.child_keys.len()));
    let mut creates = tables
        .into_iter()
        .map(|table| Map::from_iter([(table.model.clone(), json!([{"_alias": "first"}]))]));
    summary.recipe_file = creates
        .find(|create| can_plan(schema, &lookups, create))
        .map(|create| recipe_file(create, None));
    Ok(summary)
}

/// The first of these names that a text column of the table has.
fn text_column(table: &Table, names: &[&str]) -> Option<String> {
    let named = |name: &&str| {
        table
            .columns
            .iter()
            .find(|column| column.kind.is_text() && plain(&column.name) == *name)
    };
    names
        .iter()
        .find_map(named)
        .map(|column| column.name.clone())
}

fn user_table(schema: &Schema) -> Option<usize> {
    let named = tables_named(schema, "user");
    let mut best = None;
    for (number, table) in schema.tables.iter().enumerate() {
        let has_name = text_column(table, NAME_COLUMNS).is_some();
        let has_password = text_column(table, PASSWORD_COLUMNS).is_some();
        let signs = [named.contains(&number), has_name, has_password];
        let score = (
            signs.iter().filter(|sign| **sign).count(),
            table.child_keys.len(),
        );
        if score.0 >= 2 && best.is_none_or(|(best_score, _)| score > best_score) {
            best = Some((score, number));
        }
    }
    best.map(|(_, table)| table)
}

fn user_records(schema: &Schema, users: usize) -> (Login, Map<String, Value>) {
    let table = &schema.tables[users];
    let mut login = Login {
        table: table.model.clone(),
        name_column: text_column(table, NAME_COLUMNS),
        password_column: None,
        algorithm: None,
    };
    let mut user = json!({"_alias": "user"});
    if let Some(name) = text_column(table, &NAME_COLUMNS[..2]) {
        user[name] = "user{{testRunShortId}}".into();
    }
    if let Some(email) = text_column(table, &NAME_COLUMNS[2..]) {
        user[email] = "user-{{testRunShortId}}@example.com".into();
    }
    for column in &table.columns {
        if ENABLING_COLUMNS.contains(&plain(&column.name).as_str())
            && matches!(column.kind, Kind::Boolean | Kind::Integer { .. })
        {
            user[&column.name] = true.into();
        }
    }

    let mut accounts = None;
    if let Some(password) = text_column(table, PASSWORD_COLUMNS) {
        let is_django = schema.table("django_migrations").is_some();
        login.algorithm = Some(if is_django { "django" } else { "bcrypt" });
        login.password_column = Some(format!("{}.{password}", table.model));
        user[password] = "{{passwordHash}}".into();
    } else {
        accounts = better_auth_account(schema, users, &mut login);
    }
    let mut create = Map::from_iter([(table.model.clone(), json!([user]))]);
    create.extend(accounts);
    (login, create)
}

/// better-auth keeps a password in a row of `account` whose provider is `credential`.
fn better_auth_account(
    schema: &Schema,
    users: usize,
    login: &mut Login,
) -> Option<(String, Value)> {
    schema.child_keys(users).find_map(|key| {
        let table = &schema.tables[key.child];
        let password = text_column(table, &["password"])?;
        let mut account = json!({});
        account[&table.columns[key.columns[0]].name] = json!({"_ref": "user"});
        account[text_column(table, &["accountid"])?] = json!({"_ref": "user"});
        account[text_column(table, &["providerid"])?] = "credential".into();
        account[&password] = "{{passwordHash}}".into();
        login.algorithm = Some("better-auth");
        login.password_column = Some(format!("{}.{password}", table.model));
        Some((table.model.clone(), json!([account])))
    })
}

fn can_plan(schema: &Schema, lookups: &Lookups, create: &Map<String, Value>) -> bool {
    let seed = Seed {
        id: "summary",
        attempt: 0,
    };
    fill::read_records(schema, create, seed.id)
        .is_ok_and(|mut plan| fill::complete(schema, &seed, lookups, &mut plan).is_ok())
}

fn recipe_file(create: Map<String, Value>, algorithm: Option<&str>) -> Value {
    let mut recipe = json!({"name": "standard"});
    if let Some(algorithm) = algorithm {
        recipe["variables"] = json!({
            "password": {"strategy": "literal", "value": "only-for-tests"},
            "passwordHash": {"strategy": "hash", "of": "password", "algorithm": algorithm},
        });
    }
    recipe["create"] = create.into();
    json!({"recipes": [recipe]})
}
