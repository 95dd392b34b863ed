//! The reply to `discover`: each table as a model.

use serde_json::{Value, json};

use crate::fill::can_fill;
use crate::schema::{Kind, Origin, Schema};

/// What every reply says about the endpoint.
pub fn about() -> Value {
    json!({
        "version": "1.0",
        "sdk": {"language": "rust", "orm": "setpiece", "server": "setpiece"},
    })
}

pub fn reply(schema: &Schema) -> Value {
    let mut models = Vec::new();
    for (number, table) in schema.tables.iter().enumerate() {
        let mut fields = Vec::new();
        for (place, column) in table.columns.iter().enumerate() {
            // All else is filled in, or gets a parent.
            let is_required = column.needs_value()
                && !schema.is_in_foreign_key(number, place)
                && !can_fill(schema.engine, table, place);
            fields.push(json!({
                "name": column.name,
                "type": type_name(&column.kind),
                "isRequired": is_required,
                "isId": table.key.contains(&place),
                "hasDefault": column.default.is_some() || column.origin != Origin::Plain,
            }));
        }
        models.push(json!({"name": table.model, "tableName": table.name, "fields": fields}));
    }

    let mut edges = Vec::new();
    for key in &schema.foreign_keys {
        let (child, parent) = (&schema.tables[key.child], &schema.tables[key.parent]);
        for (column, parent_column) in key.pairs() {
            edges.push(json!({
                "from": child.model,
                "to": parent.model,
                "localField": child.columns[column].name,
                "foreignField": parent.columns[parent_column].name,
                "nullable": !schema.is_required(key),
            }));
        }
    }

    let mut reply = about();
    reply["setpiece"] = json!({"atomicUp": true, "downByTestRunId": true});
    reply["schema"] =
        json!({"models": models, "edges": edges, "relations": [], "scopeField": null});
    reply
}

fn type_name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Boolean => "boolean",
        Kind::Integer { .. } => "integer",
        Kind::Decimal { .. } | Kind::Float => "number",
        Kind::Uuid => "uuid",
        Kind::Date => "date",
        Kind::Timestamp => "timestamp",
        Kind::Json | Kind::Array(_) => "json",
        _ => "string",
    }
}
