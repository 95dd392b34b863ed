//! A disk whose flushes take 10 ms, as those of a CI machine's network volume do.

use std::path::PathBuf;
use std::process::Command;

use crate::Site;

pub struct SlowDisk {
    witness: PathBuf,
}

impl SlowDisk {
    /// Slows the flushes of every command that the site starts from now on.
    pub async fn install(site: &mut Site) -> Self {
        let source = site.write("slow_disk.c", include_str!("slow_disk.c"));
        let library = site.path("slow_disk.so");
        let witness = site.path("flushed");
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-o"]).arg(&library);
        compile.arg(format!("-DWITNESS=\"{}\"", witness.display()));
        site.spawn(compile.arg(source)).output().await.exits(0);
        site.set("LD_PRELOAD", library.display());
        Self { witness }
    }

    /// Whether any flush was slowed. None is in a program that is linked statically.
    pub fn was_used(&self) -> bool {
        self.witness.exists()
    }
}
