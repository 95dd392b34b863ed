//! Guesses which table a name in the app's code stands for.

use super::model::Schema;

/// The name in lower case, with only its letters and digits.
pub fn plain(name: &str) -> String {
    name.chars()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The tables that a model such as `OrderLine` may be: `order_lines`, or else `shop_orderline`.
pub fn tables_named(schema: &Schema, model: &str) -> Vec<usize> {
    let singular = plain(model);
    let mut forms = vec![format!("{singular}s"), format!("{singular}es")];
    forms.extend(singular.strip_suffix('y').map(|stem| format!("{stem}ies")));
    forms.push(singular);

    let mut whole = Vec::new();
    let mut after_prefix = Vec::new();
    for (number, table) in schema.tables.iter().enumerate() {
        if forms.contains(&plain(&table.name)) {
            whole.push(number);
        } else if table
            .name
            .match_indices('_')
            .any(|(place, _)| forms.contains(&plain(&table.name[place..])))
        {
            after_prefix.push(number);
        }
    }
    if whole.is_empty() {
        after_prefix
    } else {
        whole
    }
}
