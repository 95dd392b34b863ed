//! From what the command line names to stories.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use setpiece_checks::source::{Invalid, Source};
use setpiece_stories::catalog::Catalog;
use setpiece_stories::store::Store;
use setpiece_stories::{Story, once_each};

use crate::exit::usage;
use setpiece_checks::input::{read_one_of_many, read_source, yaml_files};

/// The catalog, and any files outside it that were named.
pub struct Library {
    pub catalog: Catalog,
    /// What was named, each with the files that it stands for.
    named: Vec<(String, Vec<String>)>,
}

pub fn read_config(store: &Store) -> Result<Option<Source>> {
    Ok(store
        .config()
        .exists()
        .then(|| read_source(&store.config()))
        .transpose()?)
}

/// An id or a domain may also be the name of a folder of source code.
fn files_in(name: &str) -> Result<Vec<PathBuf>> {
    let path = Path::new(name);
    let mut files = if path.exists() || name == "-" {
        yaml_files(&[path.into()])?
    } else {
        Vec::new()
    };
    let is_bare = path.is_dir() && !name.contains(['/', '.']);
    files.retain(|file| !is_bare || file.to_string_lossy().to_lowercase().contains(".scenario."));
    Ok(files)
}

impl Library {
    pub fn open(store: &Store, names: &[String]) -> Result<Self> {
        let own = if store.catalog().is_dir() {
            yaml_files(&[store.catalog()])?
        } else {
            Vec::new()
        };
        // A file is read once, under the first path that leads to it.
        let (mut sources, mut known) = (Vec::new(), HashMap::new());
        let mut take_in = |path: &PathBuf| -> Result<String> {
            let real = path.canonicalize().unwrap_or(path.clone());
            if !known.contains_key(&real) {
                let source = read_one_of_many(path)?;
                known.insert(
                    real.clone(),
                    source
                        .as_ref()
                        .map_or_else(|invalid| invalid.0[0].file.clone(), |it| it.name.clone()),
                );
                sources.push(source);
            }
            Ok(known[&real].clone())
        };
        own.iter().try_for_each(|path| take_in(path).map(drop))?;
        let named = names.iter().map(|name| {
            Ok((
                name.clone(),
                files_in(name)?
                    .iter()
                    .map(&mut take_in)
                    .collect::<Result<_>>()?,
            ))
        });
        let named = named.collect::<Result<_>>()?;
        Ok(Self {
            catalog: Catalog::new(sources, read_config(store)?.as_ref())?,
            named,
        })
    }

    /// With nothing named, all stories. `in_bulk` says which count when they are not named one by one.
    pub fn chosen(&self, in_bulk: impl Fn(&Story) -> bool) -> Result<Vec<&Story>> {
        let Catalog { problems, .. } = &self.catalog;
        let all = |is_wanted: &dyn Fn(&Story) -> bool| {
            self.catalog
                .stories()
                .filter(|story| is_wanted(story))
                .collect::<Vec<_>>()
        };
        // A file that cannot be read may be of any domain.
        let unless_broken = |files: Option<&HashSet<&String>>| {
            let problems: Vec<_> = problems
                .iter()
                .filter(|it| files.is_none_or(|files| files.contains(&it.file)))
                .cloned()
                .collect();
            if problems.is_empty() {
                Ok(())
            } else {
                Err(Invalid(problems))
            }
        };
        if self.named.is_empty() {
            unless_broken(None)?;
            return Ok(all(&in_bulk));
        }
        unless_broken(Some(
            &self.named.iter().flat_map(|(_, files)| files).collect(),
        ))?;
        let mut chosen = Vec::new();
        for (name, files) in &self.named {
            let files: HashSet<_> = files.iter().collect();
            if !files.is_empty() {
                let is_folder = Path::new(name).is_dir();
                chosen.extend(all(&|story| {
                    files.contains(&story.file) && (!is_folder || in_bulk(story))
                }));
            } else if let Some(story) = self.catalog.find(name) {
                chosen.push(story);
            } else {
                unless_broken(None)?;
                let domain = all(&|story| *story.domain == name.to_lowercase());
                if domain.is_empty() {
                    return Err(usage(format!(
                        "there is no story, domain or file `{name}`{}",
                        self.catalog.suggest(name)
                    )));
                }
                chosen.extend(domain.into_iter().filter(|story| in_bulk(story)));
            }
        }
        Ok(once_each(chosen))
    }

    /// Every story that was asked for. It is an error if there is none.
    pub fn all_chosen(&self) -> Result<Vec<&Story>> {
        let none = || {
            usage(
                "there is no story; name a file, or write one with `setpiece story new DOMAIN/ID`",
            )
        };
        Some(self.chosen(|_| true)?)
            .filter(|chosen| !chosen.is_empty())
            .ok_or_else(none)
    }
}
