//! `run` between a shell and a command: signals, terminals and exit codes.

use nix::sys::signal::killpg;
use nix::unistd::Pid;
use setpiece_testing::process::{Process, Signal};
use setpiece_testing::{Act, Endpoint, Engine, Site, until_true};

use crate::programs::{program, start};
use crate::serving;

/// A site with `survivor.py` in its folder. That program ends when the file is removed.
async fn site_with_survivor() -> (Site, Endpoint) {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    std::fs::copy(program("survivor.py"), site.path("work/survivor.py")).unwrap();
    (site, endpoint)
}

fn end_survivor(site: &Site) {
    std::fs::remove_file(site.path("work/survivor.py")).unwrap();
}

/// Waits until `survivor.py` runs, and gives its process group.
async fn survivors_group(run: &mut Process) -> Pid {
    run.until_logged("is ready").await;
    let output = run.stdout();
    let (_, rest) = output.split_once("group ").unwrap();
    Pid::from_raw(rest.split(' ').next().unwrap().parse().unwrap())
}

fn on_terminal(site: &Site, script: &str) -> Process {
    let terminal = program("terminal.py");
    start(site, &["python3", &terminal, "bash", "-c", script])
}

fn type_ctrl_c(terminal: &mut Process) {
    terminal.signal(Signal::SIGUSR1);
}

#[tokio::test]
async fn a_signal_reaches_a_command_behind_npx() {
    let (site, endpoint) = site_with_survivor().await;
    let script = r#"exec "$SETPIECE" run standard -- npx --offline -c 'python3 survivor.py; true'"#;
    let mut run = start(&site, &["sh", "-c", script]);
    run.until_logged("is ready").await;
    run.signal(Signal::SIGTERM);
    until_true("the signal has got past npx and its shell", async || {
        run.stdout().contains("got SIGTERM")
    })
    .await;
    end_survivor(&site);
    run.output().await.exits(143);
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn a_signal_reaches_the_command_once_however_it_was_sent() {
    for (to_run, to_group) in [(true, false), (false, true), (true, true)] {
        let (site, _endpoint) = site_with_survivor().await;
        let mut run = site.start("run standard -- trap : TERM HUP; python3 survivor.py; exit 4");
        let group = survivors_group(&mut run).await;
        if to_run {
            run.signal(Signal::SIGTERM);
        }
        if to_group {
            killpg(group, Signal::SIGTERM).unwrap();
        }
        // This comes after a second SIGTERM would have.
        run.until_logged("Cancelled: tearing down").await;
        run.signal(Signal::SIGHUP);
        run.until_logged("got SIGHUP").await;

        end_survivor(&site);
        let output = run.output().await.exits(4);
        let times = output.stdout.matches("got SIGTERM").count();
        assert_eq!(times, 1, "to `run`: {to_run}, to its group: {to_group}");
    }
}

#[tokio::test]
async fn ctrl_c_stops_a_shell_loop_at_each_stage_of_a_run() {
    for stage in ["up", "command", "down"] {
        let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
        let mut command = "true";
        if stage == "command" {
            command = "sh -c 'echo started; test -e typed || exec sleep 60'";
        } else {
            endpoint.script(stage, [Act::Hold]);
        }
        let script = format!(r#"for round in 1 2; do "$SETPIECE" run standard -- {command}; done"#);
        let mut terminal = on_terminal(&site, &script);
        if stage == "command" {
            terminal.until_logged("started").await;
        } else {
            endpoint.until_called(stage, 1).await;
        }
        type_ctrl_c(&mut terminal);
        terminal.until_logged("^C").await;
        site.write("typed", "");
        if stage == "up" {
            terminal.until_logged("Interrupted").await;
        }
        endpoint.release();

        terminal.output().await.says("status -2");
        assert_eq!(endpoint.calls("up").len(), 1, "{stage}");
        assert!(endpoint.live().is_empty(), "{stage}");
    }
}

#[tokio::test]
async fn a_command_that_survives_a_typed_ctrl_c_keeps_its_data() {
    let (site, endpoint) = site_with_survivor().await;
    let script = r#"exec "$SETPIECE" run standard -- python3 survivor.py"#;
    let mut terminal = on_terminal(&site, script);
    terminal.until_logged("is ready").await;
    type_ctrl_c(&mut terminal);
    terminal.until_logged("got SIGINT").await;

    // Another run is cancelled later. When its time of grace is over, ours would have been too.
    let mut cancelled = site.start("run standard -- trap '' TERM; echo started; sleep 60");
    cancelled.until_logged("started").await;
    cancelled.signal(Signal::SIGTERM);
    endpoint.until_called("down", 1).await;
    let ups = endpoint.calls("up");
    assert_eq!(endpoint.live(), [ups[0].id.clone()]);

    end_survivor(&site);
    let output = terminal.output().await.says("status 0");
    assert_eq!(output.stdout.matches("got SIGINT").count(), 1);
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn under_nohup_a_hang_up_ends_neither_the_run_nor_its_command() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let script = r#"exec nohup "$SETPIECE" run standard -- sh -c 'kill -HUP 0; echo survived'"#;
    let mut run = start(&site, &["sh", "-c", script]);
    run.output().await.exits(0).says("survived");
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn a_failed_teardown_fails_a_run_only_if_no_server_has_the_token() {
    let (site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let refusal = Act::error(403, "INVALID_REFS_TOKEN", "Invalid refs token");
    endpoint.script("down", vec![refusal; 3]);

    let passed = site.run("run standard -- true").await;
    passed.exits(1).says("its data was not removed");
    site.run("run standard -- exit 7").await.exits(7);
    let ci = Site::remote(&server.api).await;
    let passed = ci.run("run standard -- true").await;
    passed.exits(0).says("could not be torn down");
}
