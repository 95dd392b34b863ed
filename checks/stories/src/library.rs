//! From the names that a user gives to stories. A name is a file, a folder, an id or a domain.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use setpiece_checks::input::{ReadError, read_one_of_many, read_source, shown_name, yaml_files};
use setpiece_checks::source::{Invalid, Source};

use crate::catalog::Catalog;
use crate::composition::once_each;
use crate::manifest::Manifest;
use crate::store::Store;
use crate::story::{Status, Story};

/// The catalog, and any files outside it that were named.
pub struct Library {
    pub catalog: Catalog,
    named: Vec<Named>,
}

struct Named {
    name: String,
    /// The files that it stands for. An id or a domain has none.
    files: HashSet<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum LibraryError {
    #[error("there is no story; name a file, or write one with `setpiece story new DOMAIN/ID`")]
    NoStory,
    #[error("no story is active; name one, or set its `status` to `active`")]
    NoneActive,
    #[error("there is no story, domain or file `{name}`{suggestion}")]
    Unknown { name: String, suggestion: String },
    #[error(
        "what is acted out in `{story}` has changed since run {run}, and not only its criteria; run it anew"
    )]
    Changed { story: String, run: String },
    #[error(transparent)]
    Read(#[from] ReadError),
}

impl From<Invalid> for LibraryError {
    fn from(invalid: Invalid) -> Self {
        Self::Read(invalid.into())
    }
}

/// The store's `config.json`, if it has one.
pub fn read_config(store: &Store) -> Result<Option<Source>, ReadError> {
    let path = store.config();
    if !path.exists() {
        return Ok(None);
    }
    read_source(&path).map(Some)
}

/// Reads each file once, under the first path that leads to it.
#[derive(Default)]
struct Reader {
    sources: Vec<Result<Source, Invalid>>,
    names_by_real_path: HashMap<PathBuf, String>,
}

impl Reader {
    /// Gives the name that the file has in messages.
    fn read(&mut self, path: &Path) -> Result<String, ReadError> {
        let real = path.canonicalize().unwrap_or(path.to_owned());
        if let Some(name) = self.names_by_real_path.get(&real) {
            return Ok(name.clone());
        }
        self.sources.push(read_one_of_many(path)?);
        self.names_by_real_path.insert(real, shown_name(path));
        Ok(shown_name(path))
    }
}

fn files_in(name: &str) -> Result<Vec<PathBuf>, ReadError> {
    let path = Path::new(name);
    if !path.exists() && name != "-" {
        return Ok(Vec::new());
    }
    let mut files = yaml_files(&[path.into()])?;
    // An id or a domain may also be the name of a folder of source code, with other YAML in it.
    if path.is_dir() && !name.contains(['/', '.']) {
        files.retain(|file| file.to_string_lossy().to_lowercase().contains(".scenario."));
    }
    Ok(files)
}

impl Library {
    pub fn open(store: &Store, names: &[String]) -> Result<Self, LibraryError> {
        let mut reader = Reader::default();
        if store.catalog().is_dir() {
            for path in yaml_files(&[store.catalog()])? {
                reader.read(&path)?;
            }
        }
        let mut named = Vec::new();
        for name in names {
            let mut files = HashSet::new();
            for path in files_in(name)? {
                files.insert(reader.read(&path)?);
            }
            named.push(Named {
                name: name.clone(),
                files,
            });
        }
        let catalog = Catalog::new(reader.sources, read_config(store)?.as_ref())?;
        Ok(Self { catalog, named })
    }

    /// Opens the stories of an earlier run. It fails if what they act out has changed since.
    pub fn open_for(store: &Store, run: &Manifest) -> Result<Self, LibraryError> {
        let mut library = Self::open(store, &[])?;
        let mut outside_catalog = Vec::new();
        for acted in &run.setup.stories {
            if library.catalog.find(&acted.id).is_none() {
                outside_catalog.push(acted.path.display().to_string());
            }
        }
        if !outside_catalog.is_empty() {
            library = Self::open(store, &outside_catalog)?;
            library.chosen()?;
        }
        for acted in &run.setup.stories {
            let now = library.catalog.find(&acted.id);
            if now.is_none_or(|story| story.acting_fingerprint() != acted.fingerprint) {
                return Err(LibraryError::Changed {
                    story: acted.id.clone(),
                    run: run.id.clone(),
                });
            }
        }
        Ok(library)
    }

    /// Every story that was asked for, or with nothing named, all. There may be none.
    pub fn listed(&self) -> Result<Vec<&Story>, LibraryError> {
        self.select(|_| true)
    }

    /// As `listed`, but it is an error if there is none.
    pub fn chosen(&self) -> Result<Vec<&Story>, LibraryError> {
        let chosen = self.listed()?;
        if chosen.is_empty() {
            return Err(LibraryError::NoStory);
        }
        Ok(chosen)
    }

    /// As `chosen`, but a story that is not active counts only if it was named on its own.
    pub fn chosen_to_run(&self) -> Result<Vec<&Story>, LibraryError> {
        let chosen = self.select(|story| story.status == Status::Active)?;
        if chosen.is_empty() {
            self.chosen()?;
            return Err(LibraryError::NoneActive);
        }
        Ok(chosen)
    }

    /// `in_bulk` says which stories count when they are not named one by one.
    fn select(&self, in_bulk: impl Fn(&Story) -> bool) -> Result<Vec<&Story>, LibraryError> {
        let catalog = &self.catalog;
        if self.named.is_empty() {
            Invalid::if_any(catalog.problems.clone())?;
            return Ok(catalog.stories().filter(|story| in_bulk(story)).collect());
        }
        let mut of_named_files = catalog.problems.clone();
        of_named_files
            .retain(|problem| self.named.iter().any(|it| it.files.contains(&problem.file)));
        Invalid::if_any(of_named_files)?;

        let mut chosen = Vec::new();
        for Named { name, files } in &self.named {
            if !files.is_empty() {
                let is_folder = Path::new(name).is_dir();
                for story in catalog.stories() {
                    if files.contains(&story.file) && (!is_folder || in_bulk(story)) {
                        chosen.push(story);
                    }
                }
            } else if let Some(story) = catalog.find(name) {
                chosen.push(story);
            } else {
                let domain = self.domain(name)?;
                chosen.extend(domain.into_iter().filter(|story| in_bulk(story)));
            }
        }
        Ok(once_each(chosen))
    }

    fn domain(&self, name: &str) -> Result<Vec<&Story>, LibraryError> {
        // A file that cannot be read may be of any domain.
        Invalid::if_any(self.catalog.problems.clone())?;
        let domain = name.to_lowercase();
        let stories: Vec<_> = self
            .catalog
            .stories()
            .filter(|story| *story.domain == domain)
            .collect();
        if stories.is_empty() {
            return Err(LibraryError::Unknown {
                name: name.into(),
                suggestion: self.catalog.suggest(name),
            });
        }
        Ok(stories)
    }
}
