//! Short ways to describe tables and indexes.

use sea_orm_migration::prelude::*;

pub fn table(
    name: &'static str,
    columns: impl IntoIterator<Item = ColumnDef>,
) -> TableCreateStatement {
    let mut table = Table::create();
    table.table(name);
    for column in columns {
        table.col(column);
    }
    table
}

pub fn key(mut column: ColumnDef) -> ColumnDef {
    column.primary_key().take()
}

pub fn index(
    name: &'static str,
    table: &'static str,
    columns: &[&'static str],
) -> IndexCreateStatement {
    let mut index = Index::create();
    index.name(name).table(table);
    for column in columns {
        index.col(*column);
    }
    index
}

pub fn belongs_to_app(table: &'static str) -> ForeignKeyCreateStatement {
    ForeignKey::create()
        .from(table, "app_id")
        .to("app", "id")
        .on_delete(ForeignKeyAction::Cascade)
        .take()
}

pub async fn add_column(
    manager: &SchemaManager<'_>,
    table: &'static str,
    column: ColumnDef,
) -> Result<(), DbErr> {
    let change = Table::alter().table(table).add_column(column).take();
    manager.alter_table(change).await
}
