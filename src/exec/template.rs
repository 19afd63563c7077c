//! The user's command, with its placeholders. No shell reads it.

use std::process::Command;

use crate::model::UsageError;

/// The program, then its arguments.
#[derive(Clone)]
pub struct Template(Vec<String>);

impl Template {
    pub fn new(words: Vec<String>) -> Result<Self, UsageError> {
        match words.first() {
            Some(program) if !program.is_empty() => Ok(Self(words)),
            _ => Err(UsageError("name a program after --".to_owned())),
        }
    }

    pub fn mentions_any(&self, placeholders: &[&str]) -> bool {
        let mentions = |word: &String| placeholders.iter().any(|name| word.contains(name));
        self.0.iter().any(mentions)
    }

    pub fn command(&self, values: &[(&str, String)]) -> Command {
        let mut command = Command::new(fill(&self.0[0], values));
        command.args(self.0[1..].iter().map(|word| fill(word, values)));
        command
    }
}

/// In one pass, so that a value is never read as a placeholder. Other braces stay as they are.
fn fill(text: &str, values: &[(&str, String)]) -> String {
    let mut filled = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let found = values.iter().find(|(name, _)| rest.starts_with(name));
        match found {
            Some((_, value)) => filled.push_str(value),
            None => filled.push(first),
        }
        rest = &rest[found.map_or(first.len_utf8(), |(name, _)| name.len())..];
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_placeholders_are_replaced_and_only_once() {
        let values = [("{ca}", "/é {port}".to_owned()), ("{port}", "1".to_owned())];
        assert_eq!(
            fill("%{http_code} {{port}}:{port} $HOME é{ca}", &values),
            "%{http_code} {1}:1 $HOME é/é {port}"
        );
    }
}
