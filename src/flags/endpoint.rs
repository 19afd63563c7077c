//! The flags that set up an end of the connection alike for every case.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use tlscost_host::files;
use tlscost_model::settings::TlsChoices;
use tlscost_model::{UsageError, units};
use tlscost_tls::{self as tls, ConfOption, suites};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "TLS")]
pub struct EndpointFlags {
    /// Suites to try, one a line; those that the server refuses are marked
    #[arg(long, value_name = "FILE")]
    cipher_file: Option<PathBuf>,

    /// An OpenSSL SSL_CONF command; in a local lab it applies at both ends. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_option)]
    pub openssl_option: Vec<ConfOption>,

    /// How long the lab waits before each reply
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration, help_heading = "Lab and payload")]
    pub server_delay: Option<Duration>,
}

impl EndpointFlags {
    /// Whether an OpenSSL option says how many tickets are sent, or whether any are.
    pub fn sets_tickets(&self) -> bool {
        self.openssl_option.iter().any(|option| {
            let (key, value) = (option.key.to_lowercase(), option.value.to_lowercase());
            key == "numtickets" || (key == "options" && value.contains("sessionticket"))
        })
    }

    pub fn add_to(&self, choices: &mut TlsChoices) -> Result<()> {
        if let Some(path) = &self.cipher_file {
            choices.listed_ciphers = read_cipher_file(path)?;
        }
        choices.has_openssl_options = !self.openssl_option.is_empty();
        Ok(())
    }
}

pub fn parse_option(text: &str) -> Result<ConfOption> {
    let option = text.parse()?;
    tls::check_option(&option)?;
    Ok(option)
}

fn read_cipher_file(path: &Path) -> Result<Vec<String>> {
    let listed = parse_cipher_list(&files::read_text(path)?);
    Ok(listed.map_err(|reason| UsageError(format!("{}: {reason}", path.display())))?)
}

#[derive(Debug, thiserror::Error)]
enum CipherListError {
    #[error("line {0}: {1}")]
    At(usize, suites::UnknownSuite),
    #[error("it names no cipher suite")]
    Empty,
}

/// Takes a name a line, `openssl ciphers` output with or without `-v`, and `tlscost list ciphers`.
fn parse_cipher_list(text: &str) -> Result<Vec<String>, CipherListError> {
    let mut listed = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let line = line.split('#').next().unwrap_or_default();
        let entries = line
            .split([',', ':', ';'])
            .filter_map(|entry| entry.split_whitespace().next());
        for name in entries
            .map(|name| name.trim_matches(['"', '\'']))
            .filter(|name| !name.is_empty())
        {
            let suite =
                suites::parse(name).map_err(|reason| CipherListError::At(index + 1, reason))?;
            if !listed.iter().any(|known| known == suite.name) {
                listed.push(suite.name.to_owned());
            }
        }
    }
    if listed.is_empty() {
        Err(CipherListError::Empty)
    } else {
        Ok(listed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_as_people_keep_it_equals_a_clean_one() {
        let clean = parse_cipher_list("AES128-SHA\nRC4-SHA\n").unwrap();
        for kept in [
            "# ours\n\n  aes128-sha  # old\n\"RC4-SHA\",\n",
            "AES128-SHA:RC4-SHA",
            "AES128-SHA SSLv3 Kx=RSA\nRC4-SHA\nRC4-SHA",
        ] {
            assert_eq!(parse_cipher_list(kept).unwrap(), clean, "{kept}");
        }
        assert!(
            parse_cipher_list("\nAES129-SHA")
                .unwrap_err()
                .to_string()
                .starts_with("line 2: 'AES129-SHA'")
        );
    }
}
