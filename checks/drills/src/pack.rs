//! Packs: folders of drills. One is read into memory whole, and its hash is that copy's.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use include_dir::{Dir, include_dir};
use ring::digest;
use serde::{Deserialize, Serialize};

use super::{DrillCopy, MANIFEST, META};
use setpiece_checks::source::{Invalid, Problem, Source};

pub const PACK_FILE: &str = "replaybook-pack.toml";
const BYTES: u64 = 64 << 20;
const FILES: usize = 10_000;
const TEXT_ENDINGS: [&str; 9] = [
    ".sh", ".toml", ".json", ".md", ".env", ".conf", ".sql", ".yml", ".yaml",
];

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundled");
static TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/template");

/// By path, with `/` between folders.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Files(pub BTreeMap<String, Vec<u8>>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Identity {
    pub id: String,
    pub version: String,
    /// The SHA-256 of every file's path and content.
    pub hash: String,
}

pub struct Pack {
    pub identity: Identity,
    pub files: Files,
    place: String,
}

#[derive(Deserialize)]
struct PackFile {
    pack: Named,
}

#[derive(Deserialize)]
struct Named {
    id: String,
    version: toml::Value,
}

pub fn is_name(text: &str) -> bool {
    setpiece_common::text::is_slug(text, 100)
}

pub fn is_drill(folder: &Path) -> bool {
    [MANIFEST, META]
        .iter()
        .any(|file| folder.join(file).is_file())
}

impl Files {
    /// Text that was saved on Windows is stored as if it had not been, since shells cannot run it.
    fn insert(&mut self, path: String, bytes: Vec<u8>) {
        let content = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let is_text =
            content.starts_with(b"#!") || TEXT_ENDINGS.iter().any(|ending| path.ends_with(ending));
        let text = std::str::from_utf8(content)
            .ok()
            .filter(|_| is_text)
            .map(|text| text.replace("\r\n", "\n").into_bytes());
        self.0.insert(path, text.unwrap_or(bytes));
    }

    fn built_in(folder: &Dir) -> Self {
        let (mut files, mut unread) = (Self::default(), vec![folder]);
        while let Some(folder) = unread.pop() {
            unread.extend(
                folder
                    .dirs()
                    .filter(|folder| !folder.path().ends_with("__pycache__")),
            );
            folder.files().for_each(|file| {
                files.insert(
                    file.path().to_string_lossy().into_owned(),
                    file.contents().into(),
                )
            });
        }
        files
    }

    pub fn template() -> Self {
        Self::built_in(&TEMPLATE)
    }

    fn read(root: &Path, only: Option<&str>) -> io::Result<Self> {
        let (mut files, mut unread, mut size) = (
            Self::default(),
            vec![root.join(only.unwrap_or_default())],
            0,
        );
        while let Some(folder) = unread.pop() {
            for entry in std::fs::read_dir(folder)? {
                let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
                let name = path
                    .strip_prefix(root)
                    .unwrap_or(&path)
                    .to_string_lossy()
                    .into_owned();
                size += if kind.is_file() { kind.len() } else { 0 };
                match () {
                    () if [".git", ".DS_Store", "__pycache__"]
                        .iter()
                        .any(|skipped| path.ends_with(skipped)) => {}
                    () if size > BYTES || files.0.len() >= FILES => {
                        return Err(io::Error::other(format!(
                            "a pack may have {FILES} files and {} MiB at most",
                            BYTES >> 20
                        )));
                    }
                    () if kind.is_dir() => unread.push(path),
                    () if kind.is_file() => files.insert(name, std::fs::read(&path)?),
                    () => {
                        return Err(io::Error::other(format!(
                            "{name} is a link or a device, and a pack holds only files and folders"
                        )));
                    }
                }
            }
        }
        Ok(files)
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name.trim_start_matches("./")).map(Vec::as_slice)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name)
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn under(&self, folder: &str) -> Self {
        Self(
            self.0
                .iter()
                .filter_map(|(path, bytes)| {
                    Some((
                        path.strip_prefix(folder)?.strip_prefix('/')?.to_owned(),
                        bytes.clone(),
                    ))
                })
                .collect(),
        )
    }

    /// A file that starts with `#!` can be run.
    pub fn write_to(&self, folder: &Path) -> io::Result<()> {
        for (name, bytes) in &self.0 {
            let path = folder.join(name);
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            std::fs::write(&path, bytes)?;
            if bytes.starts_with(b"#!") || name.ends_with(".sh") {
                std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))?;
            }
        }
        Ok(())
    }

    fn hash(&self) -> String {
        let mut context = digest::Context::new(&digest::SHA256);
        for part in self
            .0
            .iter()
            .flat_map(|(name, bytes)| [name.as_bytes(), bytes])
        {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        hex::encode(context.finish())
    }
}

impl Pack {
    pub fn bundled() -> Self {
        Self::of(Files::built_in(&BUNDLED), "bundled".into(), "bundled")
            .expect("the bundled pack is tested")
    }

    /// `folder` is a pack, or one drill, whose id then comes back too.
    pub fn read(folder: &Path) -> Result<(Self, Option<String>), Invalid> {
        let unreadable = |error: io::Error| {
            Invalid(vec![Problem {
                file: folder.display().to_string(),
                line: 1,
                message: error.to_string(),
            }])
        };
        let whole = folder.canonicalize().map_err(unreadable)?;
        let name_of = |path: &Path| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let drill = is_drill(&whole).then(|| name_of(&whole));
        let root = whole.parent().filter(|_| drill.is_some()).unwrap_or(&whole);
        // A drill that stands alone has no claim on the folder around it.
        let files = Files::read(
            root,
            drill.as_deref().filter(|_| !root.join(PACK_FILE).is_file()),
        )
        .map_err(unreadable)?;
        let shown = std::env::current_dir()
            .ok()
            .and_then(|here| root.strip_prefix(here).ok())
            .unwrap_or(root);
        Ok((
            Self::of(
                files,
                if shown == "" {
                    ".".into()
                } else {
                    shown.display().to_string()
                },
                &name_of(root),
            )?,
            drill,
        ))
    }

    fn of(files: Files, place: String, folder_name: &str) -> Result<Self, Invalid> {
        let (mut id, mut version) = (folder_name.to_owned(), "unversioned".to_owned());
        if let Some(bytes) = files.get(PACK_FILE) {
            let source = Source::decode(format!("{place}/{PACK_FILE}"), bytes)?;
            let Named {
                id: named,
                version: given,
            } = source.toml::<PackFile>()?.pack;
            if !named.split('/').all(is_name) {
                return Err(source.invalid(
                    source.line_of(&named),
                    "a pack's `id` has letters, digits, `-`, `_`, `.` and `/`",
                ));
            }
            (id, version) = (
                named,
                given
                    .as_str()
                    .map_or_else(|| given.to_string(), str::to_owned),
            );
        }
        Ok(Self {
            identity: Identity {
                id,
                version,
                hash: files.hash(),
            },
            files,
            place,
        })
    }

    pub fn drills(&self) -> Vec<DrillCopy> {
        let ids: BTreeSet<_> = self
            .files
            .0
            .keys()
            .filter_map(|path| path.split_once('/'))
            .filter(|(_, file)| [MANIFEST, META].contains(file))
            .map(|(id, _)| id)
            .collect();
        let copy = |id: &str| DrillCopy {
            id: id.into(),
            pack: self.identity.clone(),
            place: format!("{}/{id}", self.place),
            files: self.files.under(id),
            shared: self.files.under("shared"),
        };
        ids.into_iter().map(copy).collect()
    }
}
