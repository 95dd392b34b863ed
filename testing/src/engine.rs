//! The two databases that Setpiece runs on.

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Engine {
    Sqlite,
    Postgres,
}

/// Runs each of these `async fn(Engine)` once on SQLite and once on PostgreSQL.
#[macro_export]
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn sqlite() {
                super::$name($crate::Engine::Sqlite).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$name($crate::Engine::Postgres).await;
            }
        }
    )*};
}
