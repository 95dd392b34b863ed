//! Which attempts to make: at which drill, with which fault, and by whom.

use setpiece_common::text::{sha256_hex, suggest};

use crate::drill::Drill;
use crate::job::Repairer;

pub struct PlannedAttempt<'a> {
    pub drill: &'a Drill,
    /// An index into the drill's faults.
    pub fault: usize,
    /// What the repairer is called in the results.
    pub label: String,
    pub repairer: Repairer,
}

#[derive(Debug, thiserror::Error)]
#[error("`{drill}` has no fault `{fault}`{suggestion}")]
pub struct UnknownFault {
    drill: String,
    fault: String,
    suggestion: String,
}

/// One attempt for the person at the terminal, at a random drill and fault. `drills` is not empty.
pub fn for_player<'a>(
    drills: &'a [Drill],
    only_fault: Option<&str>,
) -> Result<PlannedAttempt<'a>, UnknownFault> {
    let drill = pick_at_random(drills);
    let faults = allowed_faults(drill, only_fault)?;
    Ok(PlannedAttempt {
        drill,
        fault: *pick_at_random(&faults),
        label: "player".into(),
        repairer: Repairer::Player,
    })
}

/// `repeat` attempts by each command at each drill. `labels` name the commands, in their order.
pub fn for_commands<'a>(
    drills: &'a [Drill],
    only_fault: Option<&str>,
    commands: &[String],
    labels: &[String],
    repeat: u16,
) -> Result<Vec<PlannedAttempt<'a>>, UnknownFault> {
    let mut planned = Vec::new();
    for drill in drills {
        let faults = allowed_faults(drill, only_fault)?;
        for _ in 0..repeat {
            // Every repairer meets the same cause.
            let fault = *pick_at_random(&faults);
            for (index, line) in commands.iter().enumerate() {
                let label = match labels.get(index) {
                    Some(label) => label.clone(),
                    // The command may hold a key. Its hash keeps two commands' results apart.
                    None => format!("repairer-{}", &sha256_hex(line)[..6]),
                };
                planned.push(PlannedAttempt {
                    drill,
                    fault,
                    label,
                    repairer: Repairer::Command(line.clone()),
                });
            }
        }
    }
    Ok(planned)
}

/// One attempt at each fault of each drill, with the drill's own repair.
pub fn for_oracle<'a>(
    drills: &'a [Drill],
    only_fault: Option<&str>,
) -> Result<Vec<PlannedAttempt<'a>>, UnknownFault> {
    let mut planned = Vec::new();
    for drill in drills {
        for fault in allowed_faults(drill, only_fault)? {
            planned.push(PlannedAttempt {
                drill,
                fault,
                label: "oracle".into(),
                repairer: Repairer::Oracle,
            });
        }
    }
    Ok(planned)
}

fn allowed_faults(drill: &Drill, only: Option<&str>) -> Result<Vec<usize>, UnknownFault> {
    let faults = drill.faults();
    let Some(wanted) = only else {
        // A drill with no fault still gets an attempt, which says why it cannot be run.
        return Ok((0..faults.len().max(1)).collect());
    };
    match faults.iter().position(|fault| fault.name == wanted) {
        Some(index) => Ok(vec![index]),
        None => Err(UnknownFault {
            drill: drill.copy.id.clone(),
            fault: wanted.into(),
            suggestion: suggest(wanted, faults.iter().map(|fault| fault.name.as_str())),
        }),
    }
}

fn pick_at_random<T>(choices: &[T]) -> &T {
    let random = uuid::Uuid::new_v4().as_u128() as u32;
    &choices[random as usize % choices.len()]
}
