//! The tables about people: their tokens, what they did, and what they were told.

entity! {
    mod token;
    #[sea_orm(table_name = "token")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub digest: String,
        pub name: String,
        /// `None` for one that reaches every app.
        pub app_id: Option<Uuid>,
        pub read_only: bool,
        pub uploads_to_active: bool,
        pub created_at: i64,
        pub expires_at: Option<i64>,
        pub used_at: Option<i64>,
        pub revoked_at: Option<i64>,
    }
}

entity! {
    /// A sign-in to the dashboard, under the SHA-256 of its cookie.
    mod sign_in;
    #[sea_orm(table_name = "sign_in")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub digest: String,
        pub token_digest: String,
        pub browser_key_digest: Option<String>,
        pub expires_at: i64,
    }
}

entity! {
    mod audit_entry;
    #[sea_orm(table_name = "audit_entry")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub at: i64,
        pub actor: String,
        pub token_id: Option<Uuid>,
        pub action: String,
        /// The app's name, which stays when the app is removed.
        pub app: Option<String>,
        pub detail: String,
    }
}

entity! {
    /// What one upload did to one scenario.
    mod scenario_change;
    #[sea_orm(table_name = "scenario_change")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub app_id: Uuid,
        pub scenario: String,
        pub snapshot: String,
        pub at: i64,
        pub actor: String,
        /// A JSON list of sentences.
        pub changes: String,
    }
}

entity! {
    /// A trouble that has been posted, and has not ended.
    mod notified;
    #[sea_orm(table_name = "notified")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub kind: i16,
        /// An instance's key, or an id for a pool or a breaker.
        #[sea_orm(primary_key, auto_increment = false)]
        pub about: Uuid,
    }
}

entity! {
    /// Its one row says from when a process may take the next turn to post.
    mod next_notification;
    #[sea_orm(table_name = "next_notification")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i32,
        pub due_at: i64,
    }
}
