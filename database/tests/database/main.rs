//! The built-in endpoint and the residue check, against real PostgreSQL, MariaDB and SQLite.

/// Makes a test for each engine from each of these functions, which take an empty [`app::App`].
macro_rules! on_each_engine {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use setpiece_database::Engine;

            use crate::app::App;

            #[tokio::test]
            async fn postgres() {
                super::$name(App::new(Engine::Postgres).await).await;
            }

            #[tokio::test]
            async fn mariadb() {
                super::$name(App::new(Engine::MySql).await).await;
            }

            #[tokio::test]
            async fn sqlite() {
                super::$name(App::new(Engine::Sqlite).await).await;
            }
        }
    )*};
}

mod app;
mod concurrency;
mod endpoint;
mod filling;
mod journal;
mod model;
mod postgres;
mod property;
mod residue;
mod setup;
mod shop;
mod teardown;
