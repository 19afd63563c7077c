//! The user's command, with its placeholders. No shell reads it.

use std::process::Command;

use tlscost_model::UsageError;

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

    pub fn has_any(&self, arguments: &[&str]) -> bool {
        self.0.iter().any(|word| arguments.contains(&word.as_str()))
    }

    pub fn command(&self, values: &[(&str, String)]) -> Command {
        let mut command = Command::new(fill(&self.0[0], values));
        command.args(self.0[1..].iter().map(|word| fill(word, values)));
        command
    }

    /// What to call the program in an error. A first word that is no plain name may hold a secret.
    pub fn program_name(&self) -> &str {
        let is_plain = |c: char| c.is_alphanumeric() || "/._+-".contains(c);
        if self.0[0].chars().all(is_plain) {
            return &self.0[0];
        }
        "the first word after --. No shell reads the command: give each argument as a word of its \
         own, and set variables with env, as in: env NAME=VALUE curl {url}"
    }

    /// `text` with `***` for each word that an argument holds, or that holds an argument's word.
    pub fn hide_arguments<'a>(&self, text: &'a str) -> String {
        let values = self.0[1..]
            .iter()
            .filter_map(|word| match word.split_once('=') {
                // A long flag's name is no secret, and an error often needs it.
                Some((_, value)) if word.starts_with("--") => Some(value),
                None if word.starts_with("--") => None,
                _ => Some(word.as_str()),
            });
        let private = Vec::from_iter(values.flat_map(words).filter(|word| could_be_secret(word)));
        let hide = |word: &'a str| {
            let repeats = |other: &&str| other.contains(word) || word.contains(other);
            if could_be_secret(word) && word != self.0[0] && private.iter().any(repeats) {
                "***"
            } else {
                word
            }
        };
        words(text).map(hide).collect()
    }
}

/// Runs of letters and digits, and the runs between them.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let is_word = rest.chars().next()?.is_alphanumeric();
        let end = rest.find(|c: char| c.is_alphanumeric() != is_word);
        let word;
        (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(word)
    })
}

fn could_be_secret(word: &str) -> bool {
    word.len() >= 3 && word.starts_with(char::is_alphanumeric)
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
