//! A copy of this program for the sandbox.
//!
//! The bundled drills are built into the program, so `strings` would print their answers. In the
//! copy those bytes are zeros.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use crate::built_in;

/// A part of a file that is in this process's memory.
struct Mapping {
    start: u64,
    end: u64,
    file_offset: u64,
}

pub fn copy_without_answers(copy: &Path) -> io::Result<()> {
    std::fs::copy("/proc/self/exe", copy)?;
    std::fs::set_permissions(copy, PermissionsExt::from_mode(0o755))?;
    let file = File::options().read(true).write(true).open(copy)?;
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let mappings: Vec<_> = maps.lines().filter_map(parse_mapping).collect();

    let not_found = || io::Error::other("the bundled drills are not where the program has them");
    for answer in built_in::answers() {
        let address = answer.as_ptr() as u64;
        let mapping = mappings
            .iter()
            .find(|it| (it.start..it.end).contains(&address))
            .ok_or_else(not_found)?;
        let offset = address - mapping.start + mapping.file_offset;

        let zeros = vec![0; answer.len()];
        let mut present = zeros.clone();
        file.read_exact_at(&mut present, offset)?;
        // Two files with the same content may be stored once, and so be blank already.
        if present != answer && present != zeros {
            return Err(not_found());
        }
        file.write_all_at(&zeros, offset)?;
    }
    Ok(())
}

/// A line starts with `START-END PERMISSIONS OFFSET`, and its numbers are hexadecimal.
fn parse_mapping(line: &str) -> Option<Mapping> {
    let number = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.split_whitespace();
    let (start, end) = fields.next()?.split_once('-')?;
    Some(Mapping {
        start: number(start)?,
        end: number(end)?,
        file_offset: number(fields.nth(1)?)?,
    })
}
