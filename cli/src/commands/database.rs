//! `database` and `endpoint`, which work on the app's own database.

use anyhow::{Context as _, Result};
use setpiece_client::{AppDatabase, Project};
use setpiece_database::Database;
use tokio::net::TcpListener;

use crate::args::{DatabaseArgs, DatabaseCommand, ServeEndpointArgs};
use crate::exit::{self, Code, usage};
use crate::signals::Signals;
use crate::{input, output};

async fn connect(args: &DatabaseArgs) -> Result<Database> {
    let Some(named) = AppDatabase::named(args.database.as_deref(), &Project::find()?)? else {
        return Err(usage(
            "give `--database`, or name it as `database` in setpiece.yaml",
        ));
    };
    Ok(named.connect().await?)
}

pub async fn database(DatabaseCommand::Allow(args): DatabaseCommand) -> Result<Code> {
    let database = connect(&args).await?;
    database.allow().await?;
    output::print(format_args!(
        "{} is marked as a database for tests. Setpiece may now add rows to it, and delete what hangs on those.",
        database.place()
    ));
    database.close().await;
    Ok(exit::DONE)
}

/// Its instances have no deadline, since the queue that calls it sees to their teardown.
pub async fn endpoint(args: ServeEndpointArgs) -> Result<Code> {
    let secret = setpiece_core::endpoint::check_secret(input::secret()?)?;
    let database = connect(&args.database).await?;
    database.check_allowed().await?;
    for advice in database.missing_indexes().await? {
        output::warn(advice);
    }
    let mut signals = Signals::catch()?;
    let listener = TcpListener::bind(args.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", args.listen))?;
    output::note(format_args!(
        "The endpoint for {} is listening on http://{}",
        database.place(),
        listener.local_addr()?
    ));
    let router = setpiece_database::router(database.clone(), secret.expose(), None);
    let signalled = async move { _ = signals.next().await };
    axum::serve(listener, router)
        .with_graceful_shutdown(signalled)
        .await?;
    database.close().await;
    Ok(exit::DONE)
}
