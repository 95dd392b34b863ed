//! The options of `story run --browser`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use setpiece_browser::Browser;
use setpiece_checks::http::parse_base_url;
use setpiece_stories::acting::Browsing;
use url::Url;

use crate::exit::usage;
use crate::output;

#[derive(clap::Args)]
pub struct BrowserArgs {
    /// The model acts in your Chrome or Chromium, which is found on the path or in SETPIECE_BROWSER
    #[arg(long, conflicts_with_all = ["actor", "openapi"])]
    pub browser: bool,
    /// A file that the model may upload in the browser. Can be repeated
    #[arg(long, value_name = "FILE", requires = "browser")]
    upload: Vec<PathBuf>,
    /// Let pages load scripts, styles and data from this origin too. Can be repeated
    #[arg(long, value_name = "URL", requires = "browser", value_parser = parse_base_url)]
    allow_origin: Vec<Url>,
}

impl BrowserArgs {
    /// Starts the browser, if one is asked for.
    pub async fn start(&self) -> Result<Option<Browsing>> {
        if !self.browser {
            return Ok(None);
        }
        Ok(Some(Browsing {
            uploads: self.uploads_by_name()?,
            other_origins: self.allow_origin.clone(),
            browser: Browser::start().await?,
        }))
    }

    fn uploads_by_name(&self) -> Result<BTreeMap<String, PathBuf>> {
        let mut uploads = BTreeMap::new();
        for path in &self.upload {
            let (true, Some(name)) = (path.is_file(), path.file_name()) else {
                return Err(usage(format!("--upload: {} is not a file", path.display())));
            };
            let name = name.to_string_lossy().into_owned();
            if uploads.contains_key(&name) {
                return Err(usage(format!("--upload: two files are named {name}")));
            }
            uploads.insert(name, std::path::absolute(path)?);
        }
        Ok(uploads)
    }
}

/// A page whose scripts are on another origin does not work until that is allowed.
pub fn warn_of_blocked(origins: &[String]) {
    if !origins.is_empty() {
        output::warn(format_args!(
            "pages were kept from loading anything from {}; if they need it, give `--allow-origin`",
            origins.join(", ")
        ));
    }
}
