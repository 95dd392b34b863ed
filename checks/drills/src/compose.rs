//! Drills that run in containers, through Docker Compose.

use std::time::Duration;

use super::DrillCopy;
use super::meta::BreakStep;
use super::pack::Files;
use super::world::{Result, World, failed, require};

pub const FILES: [&str; 4] = [
    "docker-compose.yml",
    "docker-compose.yaml",
    "compose.yml",
    "compose.yaml",
];
/// Images may have to be pulled and built.
const START_TIMEOUT: Duration = Duration::from_secs(900);

async fn compose(world: &World, words: &[&str]) -> Result<()> {
    world
        .finish(
            world.command("docker").arg("compose").args(words),
            "docker compose",
        )
        .await
}

pub async fn require_engine(world: &World) -> Result<()> {
    require(["docker"])?;
    world
        .finish(world.command("docker").arg("info"), "docker info")
        .await
        .map_err(|cause| format!("this drill needs a Docker engine, and none answers. {cause}"))
}

pub async fn up(world: &World) -> Result<()> {
    match world
        .run(
            world
                .command("docker")
                .args(["compose", "up", "--detach", "--build"]),
            START_TIMEOUT,
        )
        .await?
    {
        (Some(0), _) => Ok(()),
        (_, output) => Err(format!("`docker compose up` failed: {output}")),
    }
}

pub async fn down(world: &World) -> Result<()> {
    compose(
        world,
        &["down", "--volumes", "--remove-orphans", "--timeout", "2"],
    )
    .await
}

pub async fn inflict(world: &World, copy: &DrillCopy, step: &BreakStep) -> Result<()> {
    match step {
        BreakStep::Cp { service, src, dest } => {
            Files(
                [(
                    "copied".into(),
                    copy.files.get(src).unwrap_or_default().into(),
                )]
                .into(),
            )
            .write_to(&world.private)
            .map_err(failed("write a file"))?;
            compose(
                world,
                &[
                    "cp",
                    "--",
                    &world.private.join("copied").to_string_lossy(),
                    &format!("{service}:{dest}"),
                ],
            )
            .await
        }
        BreakStep::Exec { service, cmd } => {
            compose(
                world,
                &["exec", "-T", "--", service]
                    .into_iter()
                    .chain(cmd.words().iter().map(String::as_str))
                    .collect::<Vec<_>>(),
            )
            .await
        }
        BreakStep::Restart { service } => compose(world, &["restart", "--", service]).await,
    }
}
