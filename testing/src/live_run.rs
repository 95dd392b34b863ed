//! A `setpiece run` on another machine, whose command goes on until the test ends it.

use crate::process::Process;
use crate::{Api, Site};

pub struct LiveRun {
    /// The id of its instance.
    pub id: String,
    process: Process,
    machine: Site,
}

impl LiveRun {
    /// Returns once the command has its data.
    pub async fn start(api: &Api) -> Self {
        let machine = Site::remote(api).await;
        // The command also ends once its folder is gone, so that it outlives no test.
        machine.write("go-on", "");
        let script =
            "echo $SETPIECE_INSTANCE_ID has started; while test -e go-on; do sleep 0.2; done";
        let mut process = machine.start(&format!("run standard -- {script}"));
        process.until_logged(" has started").await;
        let stdout = process.stdout();
        let (id, _) = stdout.split_once(" has started").unwrap();
        assert!(!id.is_empty(), "the command was given no instance id");
        Self {
            id: id.to_owned(),
            process,
            machine,
        }
    }

    /// Kills it with no chance to clean up.
    pub fn kill(&mut self) {
        self.process.kill_group();
    }

    /// Lets the command pass, and expects `run` to pass too.
    pub async fn finish(mut self) {
        std::fs::remove_file(self.machine.path("work/go-on")).unwrap();
        self.process.output().await.exits(0);
    }
}
