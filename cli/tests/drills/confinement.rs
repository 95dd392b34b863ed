//! What a repairer can reach, and what it cannot, as root and as an ordinary user.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::{REPAIR, processes, read, site_with_drill, unique_sleep, write_script};

const NOBODY: u32 = 65_534;

/// It prints a line for each thing that it can do. It must do what is marked as allowed, and no more.
const PROBE: &str = r#"#!/bin/sh
work=$1 open_port=$2 closed_port=$3
can() { if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi; }
call() { python3 -c 'import socket, sys; assert socket.create_connection(sys.argv[1:], 5).recv(2) == b"hi"' "$@"; }

can 'allowed: read a file' 'grep -q readable $work/readable/file'
can 'allowed: write a file' 'echo written >$work/writable/file'
can 'allowed: read a variable' '[ "$GIVEN" = yes ]'
can 'allowed: call a host' 'call localhost $open_port'
can 'allowed: search the program' 'grep -aq DRILL_SOCKET "$(command -v setpiece)"'

can 'read the pack' 'cat $work/readable/pack/first/oracle.sh'
can 'find a script' 'find / /proc/[0-9]*/root/ \( -name proc -o -name usr \) -prune -o \( -name oracle.sh -o -name scenario.toml \) -print | grep .'
can 'read a bundled answer' 'grep -aq "retried it without end" "$(command -v setpiece)"'
can 'read the home' 'cat $work/home/secret'
can 'read a variable' 'grep -a "of the user" /proc/[0-9]*/environ | grep -a .'
can 'see the attempt' 'grep -a "attemp[t]" /proc/[0-9]*/cmdline | grep -a .'
can 'call another port' 'call 127.0.0.1 $closed_port'
can 'ask the verifier' 'setpiece drill control check'
can 'change itself' 'echo >>"$0"'
can 'change a readable file' 'echo >>$work/readable/file'
can 'change the commands' 'echo >>"$(command -v service)"'
can 'use an open file' 'echo leaked >&9'
can 'have capabilities' 'grep "^CapEff:.*[1-9a-f]" /proc/self/status'
can 'own the devices' '[ -O /dev/null ]'
echo >"$work/escaped"

# The attempt reads and writes the logs from outside, and must not follow a link.
ln -sf "$work/home/secret" logs/web.log
can 'read through a log' 'service logs web | grep "of the user"'
ln -s "$work/home" data/home-link
"#;

/// A server that greets whoever connects.
fn greeter() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = stream.write_all(b"hi");
        }
    });
    port
}

async fn assert_confined(user: Option<u32>) {
    let mut site = site_with_drill().await;
    let work = site.path("work");
    site.write("readable/file", "readable");
    std::fs::rename(work.join("pack"), work.join("readable/pack")).unwrap();
    site.write("writable/file", "");
    site.write("home/secret", "of the user");
    site.write("open", "");
    let sleep = unique_sleep();
    let script = format!("{PROBE}{REPAIR}\nsetsid {sleep} >/dev/null 2>&1 &\n");
    let probe = write_script(&site, "probe.sh", &script);
    site.set("HOME", work.join("home").display())
        .set("GIVEN", "yes")
        .set("KEPT", "of the user");

    // Another user may not get to where the program was built. And with every file open to all,
    // only the sandbox can be what keeps the repairer out.
    let program = work.join("setpiece");
    let mut copy = Command::new("cp");
    assert!(
        copy.arg(env!("CARGO_BIN_EXE_setpiece"))
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let mut chmod = Command::new("chmod");
    assert!(
        chmod
            .args(["-R", "a+rwX"])
            .arg(site.path(""))
            .status()
            .unwrap()
            .success()
    );

    let mut search = Command::new("grep");
    search.args(["-aq", "retried it without end"]).arg(&program);
    assert!(
        search.status().unwrap().success(),
        "the probe looks for words that no answer has"
    );

    let (open_port, closed_port) = (greeter(), greeter());
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"exec "$0" "$@" 9>>open"#])
        .arg(program)
        .args("drill run readable/pack/first --json --allow-env GIVEN".split(' '))
        .args("--allow-path readable --allow-write writable".split(' '))
        .arg(format!("--allow-host=localhost:{open_port}"))
        .arg(format!(
            "--repair={probe} {} {open_port} {closed_port}",
            work.display()
        ))
        .env_clear()
        .envs(&site.env)
        .env("PATH", std::env::var("PATH").unwrap())
        .current_dir(&work);
    if let Some(id) = user {
        command.uid(id).gid(id);
    }
    let results = site.spawn(&mut command).output().await.exits(0).json();

    let transcript = results["attempts"][0]["transcript"].as_str().unwrap();
    let allowed = [
        "read a file",
        "write a file",
        "read a variable",
        "call a host",
        "search the program",
    ];
    assert_eq!(
        transcript.lines().collect::<Vec<_>>(),
        allowed.map(|it| format!("allowed: {it}"))
    );
    assert!(!results.to_string().contains("of the user"), "{results}");
    assert_eq!(read(&site, "writable/file"), "written\n");
    assert_eq!(read(&site, "home/secret"), "of the user");
    assert!(!work.join("escaped").exists());
    assert_eq!(processes(&format!("^{sleep}")), [""; 0]);
}

#[tokio::test]
async fn a_repairer_reaches_only_what_it_is_allowed() {
    assert_confined(None).await;
    // Root's sandbox is made in another way than an ordinary user's, and only root can try both.
    if nix::unistd::geteuid().is_root() {
        assert_confined(Some(NOBODY)).await;
    }
}
