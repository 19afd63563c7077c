//! Which shard this process is.

use std::path::PathBuf;

use tlscost_engine::load::record::Shard;
use tlscost_model::UsageError;

use crate::commands::load::summary::MAX_SHARDS;

/// Rank and size. Open MPI comes first, since it often runs inside a Slurm job. Kubernetes sets
/// only the index, so a Job's manifest sets the size.
const LAUNCHERS: [(&str, &str); 3] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
    ("JOB_COMPLETION_INDEX", "JOB_COMPLETIONS"),
];

#[derive(Clone, Copy)]
pub enum Choice {
    Auto,
    Given(Shard),
}

pub fn parse(text: &str) -> Result<Choice, &'static str> {
    if text.trim().eq_ignore_ascii_case("auto") {
        return Ok(Choice::Auto);
    }
    let shard = text.split_once('/').and_then(|(rank, size)| of(rank, size));
    let advice = "write auto, or I/N with I from 0 to N-1 and N up to 100000, as in 0/5";
    Ok(Choice::Given(shard.ok_or(advice)?))
}

impl Choice {
    pub fn resolve(self) -> Result<Shard, UsageError> {
        if let Self::Given(shard) = self {
            return Ok(shard);
        }
        for (rank_name, size_name) in LAUNCHERS {
            if let Ok(rank) = std::env::var(rank_name) {
                let size = std::env::var(size_name).unwrap_or_default();
                return of(&rank, &size).ok_or_else(|| {
                    UsageError(format!(
                        "--shard auto: {rank_name} is '{rank}', so {size_name} must be the number \
                         of shards, but it is '{size}'"
                    ))
                });
            }
        }
        let names = LAUNCHERS.map(|(rank_name, _)| rank_name).join(", ");
        Err(UsageError(format!(
            "--shard auto found no launcher: none of {names} is set. Start it with mpirun, srun \
             or an indexed Job, or write --shard I/N"
        )))
    }
}

/// Puts the rank in place of `{rank}`.
pub fn name_file(path: &mut PathBuf, shard: Option<Shard>) {
    let rank = shard.map_or(0, |shard| shard.rank).to_string();
    if let Some(name) = path.to_str() {
        *path = name.replace("{rank}", &rank).into();
    }
}

fn of(rank: &str, size: &str) -> Option<Shard> {
    let (rank, size) = (rank.trim().parse().ok()?, size.trim().parse().ok()?);
    (rank < size && size <= MAX_SHARDS).then_some(Shard { rank, size })
}
