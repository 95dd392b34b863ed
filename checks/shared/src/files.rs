//! Writing results so that an interruption loses none, and reading the end of a log.

use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// A reader finds the old content or the new, never a part. The folder is made if need be.
pub fn write_whole(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let write = || {
        let whole_path = std::path::absolute(path)?;
        let folder = whole_path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(content.as_ref())?;
        file.as_file().sync_data()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot write {}: {error}", path.display()),
        )
    })
}

/// A file's last lines, from no more than its last 16 kB.
pub fn tail(path: &Path, lines: usize) -> String {
    let mut bytes = Vec::new();
    _ = std::fs::File::open(path).and_then(|mut file| {
        file.seek(io::SeekFrom::Start(
            file.metadata()?.len().saturating_sub(16 << 10),
        ))?;
        file.read_to_end(&mut bytes)
    });
    let text = String::from_utf8_lossy(&bytes);
    let all: Vec<_> = text.lines().collect();
    all[all.len().saturating_sub(lines)..].join("\n")
}
