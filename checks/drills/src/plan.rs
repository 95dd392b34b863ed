//! Which attempts to make: at which drill, with which fault, and by whom.

use setpiece_common::text::{sha256_hex, suggest};

use crate::drill::Drill;
use crate::job::Repairer;
use crate::results::Attempt;

pub struct PlannedAttempt<'a> {
    pub drill: &'a Drill,
    /// An index into the drill's faults.
    pub fault: usize,
    /// What the repairer is called in the results.
    pub label: String,
    pub repairer: Repairer,
    /// Which of the repeats it is, from 1.
    pub round: u16,
}

impl PlannedAttempt<'_> {
    /// Whether a stored attempt stands for this one.
    pub fn is(&self, stored: &Attempt) -> bool {
        stored.drill == self.drill.copy.id
            && stored.repairer == self.label
            && stored.round == Some(self.round)
    }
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
        round: 1,
    })
}

/// `repeat` attempts by each command at each drill. `labels` name the commands, in their order.
/// A round that `earlier` has begun goes on with the same fault.
pub fn for_commands<'a>(
    drills: &'a [Drill],
    only_fault: Option<&str>,
    commands: &[String],
    labels: &[String],
    repeat: u16,
    earlier: &[Attempt],
) -> Result<Vec<PlannedAttempt<'a>>, UnknownFault> {
    let mut planned = Vec::new();
    for drill in drills {
        let faults = allowed_faults(drill, only_fault)?;
        for round in 1..=repeat {
            // Every repairer meets the same cause.
            let fault = fault_met(drill, round, earlier).unwrap_or(*pick_at_random(&faults));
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
                    round,
                });
            }
        }
    }
    Ok(planned)
}

fn fault_met(drill: &Drill, round: u16, earlier: &[Attempt]) -> Option<usize> {
    let is_of_round = |it: &&Attempt| it.drill == drill.copy.id && it.round == Some(round);
    let name = earlier.iter().find(is_of_round)?.fault.as_ref()?;
    drill.faults().iter().position(|fault| fault.name == *name)
}

/// One attempt at each fault of each drill with the drill's own repair, and one for each shortcut.
pub fn for_test<'a>(
    drills: &'a [Drill],
    only_fault: Option<&str>,
    with_shortcuts: bool,
) -> Result<Vec<PlannedAttempt<'a>>, UnknownFault> {
    let mut planned = Vec::new();
    for drill in drills {
        let faults = allowed_faults(drill, only_fault)?;
        let mut add = |fault, label, repairer| {
            planned.push(PlannedAttempt {
                drill,
                fault,
                label,
                repairer,
                round: 1,
            });
        };
        for &fault in &faults {
            add(fault, "oracle".into(), Repairer::Oracle);
        }
        for shortcut in drill.manifest.iter().flat_map(|it| &it.shortcuts) {
            let fault = allowed_faults(drill, shortcut.fault.as_deref())?[0];
            if with_shortcuts && faults.contains(&fault) {
                let label = format!("shortcut {}", shortcut.name());
                add(fault, label, Repairer::Shortcut(shortcut.clone()));
            }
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
