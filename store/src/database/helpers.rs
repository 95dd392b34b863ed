//! Writing whole rows with sea-orm.

use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ActiveModelTrait, ConnectionTrait, EntityTrait, IntoActiveModel, Iterable, PrimaryKeyToColumn,
};

use crate::error::Result;

/// How many rows one statement takes, well below both databases' limits on parameters.
pub const CHUNK: usize = 500;

/// A model with every field set, ready to be written.
pub fn whole<M: IntoActiveModel<A>, A: ActiveModelTrait>(model: M) -> A {
    model.into_active_model().reset_all()
}

/// Inserts rows, or replaces `columns` in those whose id is taken.
pub async fn upsert<E: EntityTrait>(
    db: &impl ConnectionTrait,
    rows: Vec<E::Model>,
    columns: &[E::Column],
) -> Result<()>
where
    E::Model: IntoActiveModel<E::ActiveModel>,
{
    let key = E::PrimaryKey::iter().map(PrimaryKeyToColumn::into_column);
    let on_conflict = OnConflict::columns(key)
        .update_columns(columns.iter().copied())
        .to_owned();
    for chunk in rows.chunks(CHUNK) {
        E::insert_many(chunk.iter().cloned().map(whole::<_, E::ActiveModel>))
            .on_conflict(on_conflict.clone())
            .exec_without_returning(db)
            .await?;
    }
    Ok(())
}
