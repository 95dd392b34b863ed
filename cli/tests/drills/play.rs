//! `drill play`, from a file and on a terminal.

use std::fs::File;
use std::io::Write;

use serde_json::Value;
use setpiece_testing::until_true;

use crate::harness::{REPAIR, processes, read, site_with_drill, unique_sleep};

#[tokio::test]
async fn a_player_gets_the_page_hints_checks_and_a_debrief() {
    let site = site_with_drill().await;
    let typed = site.write("typed", format!("hint\ncheck\n{REPAIR}\ncheck\n"));
    let mut command = site.command("drill play pack/first --output played.json");
    let output = command.stdin(File::open(typed).unwrap()).output().unwrap();
    let shown = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{shown}");

    let mut rest = shown.as_str();
    for text in [
        "answered 404",
        "Hint 1 of 1",
        "not repaired yet. page_missing",
        "It works for now",
        "Your repair passed",
        "+SITE=www",
        "The reference repair",
    ] {
        rest = rest
            .split_once(text)
            .unwrap_or_else(|| panic!("{text}: {shown}"))
            .1;
    }
    let results: Value = read(&site, "played.json").parse().unwrap();
    let attempt = &results["attempts"][0];
    assert_eq!([&attempt["hintsUsed"], &attempt["checksUsed"]], [1, 2]);
    assert!(attempt["transcript"].as_str().unwrap().contains(REPAIR));
}

#[tokio::test]
async fn ctrl_c_on_a_players_terminal_ends_their_command_and_not_the_drill() {
    let site = site_with_drill().await;
    for flag in ["", "--no-sandbox"] {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let settings = || {
            nix::sys::termios::tcgetattr(&terminal.slave)
                .unwrap()
                .local_flags
        };
        let before = settings();
        let mut command = site.command(&format!(
            "drill play pack/first --output played.json {flag}"
        ));
        command.stdin(terminal.slave.try_clone().unwrap());
        let playing = tokio::task::spawn_blocking(move || command.output().unwrap());

        let mut keys = File::from(terminal.master);
        let sleep = unique_sleep();
        let pattern = format!("^{sleep}");
        writeln!(keys, "{sleep}").unwrap();
        until_true("the command runs", async || !processes(&pattern).is_empty()).await;
        write!(keys, "\x03").unwrap();
        until_true("the command has ended", async || {
            processes(&pattern).is_empty()
        })
        .await;
        writeln!(keys, "{REPAIR}; exit").unwrap();

        let output = playing.await.unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(settings(), before);
        assert!(read(&site, "played.json").contains(&format!("drill$ {REPAIR}")));
    }
}
