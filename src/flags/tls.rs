//! The TLS flags.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tlscost_host::files;
use tlscost_model::settings::{Auth, Connection, RECORD_SIZES, ResumeBy, Version};
use tlscost_model::{UsageError, units};
use tlscost_tls::wire::groups::{self, GROUPS};
use tlscost_tls::{self as tls, ConfOption, suites};

use super::LabFlags;
use crate::plan::TlsChoices;

#[derive(clap::Args)]
#[command(next_help_heading = "TLS")]
pub struct TlsFlags {
    /// Protocol versions
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    tls: Vec<Version>,

    /// Cipher suites, by IANA or OpenSSL name; A:B offers both in one hello
    #[arg(long, value_name = "SUITE", value_delimiter = ',', value_parser = parse_ciphers)]
    cipher: Vec<String>,

    /// Suites to try, one a line; those that the server refuses are marked
    #[arg(long, value_name = "FILE")]
    cipher_file: Option<PathBuf>,

    /// Key exchange groups, such as X25519, P-256, ffdhe2048, X25519MLKEM768; A:B offers both
    #[arg(long, value_delimiter = ',', value_parser = parse_groups)]
    group: Vec<String>,

    /// How each connection begins. For serve, full refuses resumption and 0rtt allows early data
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true)]
    connection: Vec<Connection>,

    /// What a session is resumed by; TLS 1.3 has only tickets
    #[arg(long, value_name = "MEANS", value_delimiter = ',', ignore_case = true)]
    resume_by: Vec<ResumeBy>,

    /// Who proves themselves, and how
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true)]
    auth: Vec<Auth>,

    /// The most plaintext in a record, from 16 to 16384 bytes
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = parse_record_size)]
    record_size: Vec<u64>,

    /// An OpenSSL SSL_CONF command; in a local lab it applies at both ends. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_option)]
    pub openssl_option: Vec<ConfOption>,
}

impl TlsFlags {
    pub fn choices(&self, lab: &LabFlags) -> Result<TlsChoices> {
        let listed = self
            .cipher_file
            .as_deref()
            .map(read_cipher_file)
            .transpose()?;
        Ok(TlsChoices {
            versions: self.tls.clone(),
            ciphers: self.cipher.clone(),
            listed_ciphers: listed.unwrap_or_default(),
            groups: self.group.clone(),
            connections: self.connection.clone(),
            resume_by: self.resume_by.clone(),
            auths: self.auth.clone(),
            record_sizes: self.record_size.clone(),
            key_types: lab.key_type.clone(),
            dh_bits: lab.dh_bits.clone(),
            chain_sizes: lab.chain_size.clone(),
            recorders: Vec::new(),
            has_openssl_options: !self.openssl_option.is_empty(),
        })
    }
}

fn parse_ciphers(text: &str) -> Result<String, suites::UnknownSuite> {
    let names = text.split(':').map(|name| Ok(suites::parse(name)?.name));
    Ok(names.collect::<Result<Vec<_>, _>>()?.join(":"))
}

fn parse_groups(text: &str) -> Result<String, String> {
    let names = text.split(':').map(|name| {
        groups::by_name(name)
            .map(|group| group.name)
            .ok_or_else(|| {
                let known: Vec<&str> = GROUPS.iter().map(|group| group.name).collect();
                format!(
                    "'{name}' is not a group. The groups are {}",
                    known.join(", ")
                )
            })
    });
    Ok(names.collect::<Result<Vec<_>, String>>()?.join(":"))
}

fn parse_record_size(text: &str) -> Result<u64, String> {
    Some(units::parse_size(text)?)
        .filter(|size| RECORD_SIZES.contains(size))
        .ok_or_else(|| {
            format!(
                "a record holds from {} to {} bytes",
                RECORD_SIZES.start(),
                RECORD_SIZES.end()
            )
        })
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

/// Takes a name a line, `openssl ciphers` output with or without `-v`, and `tlscost list ciphers`.
fn parse_cipher_list(text: &str) -> Result<Vec<String>, String> {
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
                suites::parse(name).map_err(|reason| format!("line {}: {reason}", index + 1))?;
            if !listed.iter().any(|known| known == suite.name) {
                listed.push(suite.name.to_owned());
            }
        }
    }
    if listed.is_empty() {
        Err("it names no cipher suite".to_owned())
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
                .starts_with("line 2: 'AES129-SHA'")
        );
    }
}
