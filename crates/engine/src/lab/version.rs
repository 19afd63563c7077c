//! The version of the control protocol, and what a run and a lab of different builds can do together.
//!
//! Protocol 1 has no hello. Its lab closes the channel on a message that it does not know, and
//! ignores a TLS setting that it does not know. From protocol 2 a run begins with a hello, and a lab
//! refuses both by name. A new setting or command therefore needs no new protocol; a change in the
//! meaning of an old one does.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tlscost_model::settings::{Protocol, Switch, TlsSettings};
use tlscost_model::text;
use tlscost_model::warning::{Code, Warning};

/// The keys that every lab of protocol 1 obeys. This list never grows.
const PROTOCOL_1_SETTINGS: [&str; 11] = [
    "offer",
    "tls",
    "cipher",
    "group",
    "resume_by",
    "auth",
    "record_size",
    "key_type",
    "dh_bits",
    "chain_size",
    "recorder",
];

/// What each end says of itself in its hello.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    tool: String,
    protocol: u32,
    /// The oldest protocol that it still speaks.
    oldest_protocol: u32,
}

impl Version {
    pub fn own() -> Self {
        Self {
            tool: env!("CARGO_PKG_VERSION").to_owned(),
            protocol: 2,
            oldest_protocol: 1,
        }
    }

    /// That of an end that knows no hello.
    pub fn first() -> Self {
        Self {
            tool: "0.1.0".to_owned(),
            protocol: 1,
            oldest_protocol: 1,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tool = text::excerpt(self.tool.as_bytes(), 40);
        write!(f, "tlscost {tool} with control protocol {}", self.protocol)
    }
}

/// The two ends of a control channel.
#[derive(Clone, Debug)]
pub struct Builds {
    pub run: Version,
    pub lab: Version,
}

/// A run and a lab cannot do what was asked, because their builds differ.
#[derive(Debug, thiserror::Error)]
#[error("{reason}. {builds}. Install the same version on both machines")]
pub struct Incompatible {
    reason: Reason,
    builds: Builds,
}

#[derive(Debug, thiserror::Error)]
pub enum Reason {
    #[error("the run and the lab have no control protocol in common")]
    NoCommonProtocol,
    #[error("the lab would ignore the setting {0}, and measure something else")]
    IgnoredSetting(String),
    #[error("the lab is of a build that has no {0}")]
    LacksProtocol(Protocol),
    /// With the parser's complaint.
    #[error("the lab does not understand the run ({0})")]
    NotUnderstood(String),
    #[error("the lab closed its control channel, as it does on a value that it does not know")]
    Closed,
}

impl Builds {
    pub fn check(&self) -> Result<(), Incompatible> {
        let Self { run, lab } = self;
        if run.protocol < lab.oldest_protocol || lab.protocol < run.oldest_protocol {
            return Err(self.incompatible(Reason::NoCommonProtocol));
        }
        Ok(())
    }

    /// Whether the lab is one that cannot say what it does not know.
    pub fn has_first_lab(&self) -> bool {
        self.lab.protocol == 1
    }

    /// Refuses, on behalf of a lab that cannot, a setting that it may not know.
    pub fn check_settings(&self, tls: &TlsSettings) -> Result<(), Incompatible> {
        let Ok(Value::Object(settings)) = serde_json::to_value(tls) else {
            return Ok(());
        };
        // Some labs of protocol 1 obey this, and a recorded handshake with a ticket is no sample.
        let is_verified = tls.tickets == Some(0) && tls.recorder != Some(Switch::Off);
        let is_safe =
            |key: &str| PROTOCOL_1_SETTINGS.contains(&key) || (key == "tickets" && is_verified);
        match settings
            .keys()
            .find(|key| self.has_first_lab() && !is_safe(key))
        {
            Some(key) => Err(self.incompatible(Reason::IgnoredSetting(key.clone()))),
            None => Ok(()),
        }
    }

    pub fn incompatible(&self, reason: Reason) -> Incompatible {
        Incompatible {
            reason,
            builds: self.clone(),
        }
    }

    /// For two different builds that can work together.
    pub fn warning(&self) -> Option<Warning> {
        (self.run != self.lab).then(|| {
            let message = format!(
                "{self}. The server's figures are those of the lab's build. To measure this one \
                 at both ends, install the same version on both machines."
            );
            Warning::new(Code::LabVersion, message)
        })
    }
}

impl fmt::Display for Builds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "The run is {}, and the lab is {}", self.run, self.lab)
    }
}

#[cfg(test)]
mod tests;
