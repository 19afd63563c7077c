//! How the machines behind two runs differ.

use tlscost_model::summary::{Environment, Origin};
use tlscost_model::warning::{Code, Warning};

/// Each fact that differs, as `name: old, then new`.
pub fn environment_differences(old: &Environment, new: &Environment) -> Vec<String> {
    let facts = |machine: &Environment| {
        [
            ("CPU", machine.cpu.clone()),
            ("cores", machine.cores.map(|count| count.to_string())),
            ("governor", machine.governor.clone()),
            ("architecture", Some(machine.architecture.clone())),
            ("system", Some(machine.os.clone())),
            ("kernel", machine.kernel.clone()),
            ("library", Some(machine.library_version.clone())),
            ("library options", Some(machine.library_options.clone())),
            ("tlscost", Some(machine.tool_version.clone())),
            ("build", Some(machine.build.clone())),
        ]
    };
    let shown = |fact: Option<String>| fact.unwrap_or_else(|| "unknown".to_owned());
    (facts(old).into_iter().zip(facts(new)))
        .filter(|(old, new)| old != new)
        .map(|((name, old), (_, new))| format!("{name} was {}, is {}", shown(old), shown(new)))
        .collect()
}

pub fn warning(old: &Origin, new: &Origin) -> Option<Warning> {
    let mut differences = environment_differences(&old.environment, &new.environment);
    if let Some((old, new)) = old
        .lab_environment
        .as_ref()
        .zip(new.lab_environment.as_ref())
    {
        let mut at_the_lab = environment_differences(old, new);
        at_the_lab.retain(|difference| !differences.contains(difference));
        differences.extend(
            at_the_lab
                .iter()
                .map(|difference| format!("the lab's {difference}")),
        );
    }
    let list = differences.join("; ");
    let message = format!("The environments differ, which may explain a change: {list}.");
    (!differences.is_empty()).then(|| Warning::new(Code::EnvironmentDiffers, message))
}
