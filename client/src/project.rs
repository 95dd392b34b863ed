//! The project file, `setpiece.yaml`, which holds what would otherwise be typed as flags.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use setpiece_checks::http::parse_base_url;
use setpiece_checks::input::read_source;
use setpiece_checks::source::{At, Source};
use setpiece_core::settings::variable;
use setpiece_database::{Settings, TeardownSettings};
use setpiece_queue::use_cases::deployments::HeaderFields;
use url::Url;

use crate::error::{Error, Result};
use crate::files::repository_root;

/// The names that a project file may have.
pub const PROJECT_FILES: [&str; 2] = ["setpiece.yaml", "setpiece.yml"];

/// A project's settings. With no file, none is set.
///
/// A `${NAME}` is replaced when its setting is asked for, so a setting that a flag has replaced, or
/// that the command has no use for, needs no variable.
#[derive(Default)]
pub struct Project {
    source: Option<Source>,
    /// Paths in the file start here.
    folder: PathBuf,
    file: File,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    url: Option<At<String>>,
    app: Option<At<String>>,
    deployment: Option<At<String>>,
    #[serde(default)]
    headers: BTreeMap<String, At<String>>,
    base_url: Option<At<String>>,
    recipes: Option<At<String>>,
    login: Option<At<String>>,
    look_ahead: Option<bool>,
    database: Option<At<String>>,
    #[serde(default)]
    lookups: Vec<String>,
    #[serde(default)]
    teardown: TeardownSettings,
}

impl Project {
    /// Reads the nearest project file, from the working folder up to the top of the repository.
    pub fn find() -> Result<Self> {
        let root = repository_root()?;
        let mut way_up = PathBuf::new();
        for folder in std::env::current_dir()?.ancestors() {
            if let Some(name) = PROJECT_FILES
                .iter()
                .find(|name| folder.join(name).is_file())
            {
                return Self::read(&way_up.join(name));
            }
            if folder == root {
                break;
            }
            way_up.push("..");
        }
        Ok(Self::default())
    }

    fn read(path: &Path) -> Result<Self> {
        let source = read_source(path)?;
        let has_content = |line: &str| !line.trim().is_empty() && !line.trim().starts_with('#');
        let mut file = File::default();
        if source.text.lines().any(has_content) {
            file = source.yaml()?;
        }
        if let (Some(_), Some(deployment)) = (&file.url, &file.deployment) {
            let message = "give `url` or `deployment`, not both";
            return Err(source.invalid(deployment.line, message).into());
        }
        Ok(Self {
            source: Some(source),
            folder: path.parent().unwrap_or(path).to_owned(),
            file,
        })
    }

    /// The address of the app's SDK endpoint.
    pub fn url(&self) -> Result<Option<String>> {
        self.optional(&self.file.url)
    }

    /// The app's name.
    pub fn app(&self) -> Result<Option<String>> {
        self.optional(&self.file.app)
    }

    /// The name of a stored deployment.
    pub fn deployment(&self) -> Result<Option<String>> {
        self.optional(&self.file.deployment)
    }

    /// Adds the custom headers for the endpoint that `headers` does not have yet.
    pub fn add_headers(&self, headers: &mut HeaderFields) -> Result<()> {
        for (name, value) in &self.file.headers {
            let name = name.trim().to_ascii_lowercase();
            if !headers.contains_key(&name) {
                let value = self.filled(value)?;
                headers.extend([(name, value.into())]);
            }
        }
        Ok(())
    }

    /// Where tests reach the app, and so where logins go.
    pub fn base_url(&self) -> Result<Option<Url>> {
        let Some(written) = &self.file.base_url else {
            return Ok(None);
        };
        match parse_base_url(&self.filled(written)?) {
            Ok(url) => Ok(Some(url)),
            Err(error) => Err(self.invalid(written.line, error.to_string())),
        }
    }

    /// A file or a folder of recipes.
    pub fn recipes(&self) -> Result<Option<PathBuf>> {
        self.path(&self.file.recipes)
    }

    /// The contract that logs a record in.
    pub fn login(&self) -> Result<Option<PathBuf>> {
        self.path(&self.file.login)
    }

    /// Whether the next test's instance is made while a test runs, if the file says.
    pub fn look_ahead(&self) -> Option<bool> {
        self.file.look_ahead
    }

    pub(crate) fn database(&self) -> Result<Option<String>> {
        self.optional(&self.file.database)
    }

    pub(crate) fn database_settings(&self) -> Settings {
        Settings {
            lookups: self.file.lookups.clone(),
            teardown: self.file.teardown.clone(),
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, written: &Option<At<String>>) -> Result<Option<PathBuf>> {
        Ok(self.optional(written)?.map(|path| self.folder.join(path)))
    }

    fn optional(&self, written: &Option<At<String>>) -> Result<Option<String>> {
        written.as_ref().map(|text| self.filled(text)).transpose()
    }

    /// The text with each `${NAME}` replaced. An error never repeats the text, which may be secret.
    fn filled(&self, written: &At<String>) -> Result<String> {
        let mut filled = String::new();
        let mut rest = written.trim();
        while let Some((before, after)) = rest.split_once("${") {
            let is_name = |name: &str| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            };
            let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_name(name))
            else {
                let message = "write a variable as `${NAME}`, with only its name in the braces";
                return Err(self.invalid(written.line, message.into()));
            };
            let Some(value) = variable(name) else {
                let message = format!("the environment variable {name} is not set, or is empty");
                return Err(self.invalid(written.line, message));
            };
            filled += before;
            filled += &value;
            rest = after;
        }
        Ok(filled + rest)
    }

    fn invalid(&self, line: u64, message: String) -> Error {
        let source = self.source.as_ref().expect("a setting comes from a file");
        source.invalid(line, message).into()
    }
}
