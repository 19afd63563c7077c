//! The advice as settings for nginx, Apache and OpenSSL.

use std::collections::BTreeMap;

use crate::model::advise::Brief;
use crate::model::settings::{Auth, Connection, Settings, TlsSettings, Version};
use crate::tls::suites;

pub fn of(settings: &Settings, brief: &Brief) -> BTreeMap<String, Vec<String>> {
    let Some(tls) = &settings.tls else {
        return BTreeMap::new();
    };
    let advised = Advised::new(tls, settings.connection, brief);
    let all = [
        ("nginx", advised.nginx()),
        ("apache", advised.apache()),
        ("openssl", advised.openssl()),
    ];
    all.into_iter()
        .map(|(program, lines)| {
            (
                program.to_owned(),
                advised.notes().into_iter().chain(lines).collect(),
            )
        })
        .collect()
}

struct Advised<'a> {
    tls: &'a TlsSettings,
    connection: Connection,
    protocol: String,
    suite: &'static str,
    groups: Option<String>,
    ticket_s: u64,
    held_s: u64,
}

impl<'a> Advised<'a> {
    fn new(tls: &'a TlsSettings, connection: Connection, brief: &Brief) -> Self {
        let mut groups: Vec<&str> = tls.groups().chain(tls.certificate_curve()).collect();
        groups.dedup();
        Self {
            tls,
            connection,
            protocol: format!("TLSv{}", tls.version.unwrap_or_default()).replace("1.0", "1"),
            suite: tls
                .ciphers()
                .next()
                .and_then(suites::by_name)
                .map_or("", |suite| suite.openssl_name),
            groups: Some(groups.join(":")).filter(|groups| !groups.is_empty()),
            ticket_s: brief.ticket_lifetime_s.ceil() as u64,
            held_s: brief.connection_lifetime_s.ceil() as u64,
        }
    }

    fn is_tls13(&self) -> bool {
        self.tls.version == Some(Version::Tls13)
    }

    fn notes(&self) -> Vec<String> {
        let notes = [
            self.tls
                .key_type
                .map(|key| format!("# The certificate's key: {key}")),
            (self.tls.auth == Some(Auth::Mutual))
                .then(|| "# client-ca.pem holds the CA of your clients".to_owned()),
            (self.tls.dh_bits).map(|bits| format!("# dh.pem holds DH parameters of {bits} bits")),
            (self.tls.auth == Some(Auth::Psk)).then(|| {
                "# A pre-shared key needs a server of your own: nginx and Apache have none"
                    .to_owned()
            }),
        ];
        notes.into_iter().flatten().collect()
    }

    fn nginx(&self) -> Vec<String> {
        let mut lines = vec![format!("ssl_protocols {};", self.protocol)];
        let directive = if self.is_tls13() {
            "ssl_conf_command Ciphersuites"
        } else {
            "ssl_ciphers"
        };
        lines.push(format!("{directive} {};", self.suite));
        lines.extend(
            self.groups
                .as_ref()
                .map(|groups| format!("ssl_ecdh_curve {groups};")),
        );
        if self.tls.auth == Some(Auth::Mutual) {
            lines.extend(
                [
                    "ssl_verify_client on;",
                    "ssl_client_certificate client-ca.pem;",
                ]
                .map(str::to_owned),
            );
        }
        lines.extend(self.tls.dh_bits.map(|_| "ssl_dhparam dh.pem;".to_owned()));
        if self.connection.resumes() {
            lines.extend([
                "ssl_session_tickets on;".to_owned(),
                format!("ssl_session_timeout {}s;", self.ticket_s),
            ]);
        }
        match self.connection {
            Connection::EarlyData => lines.push("ssl_early_data on;".to_owned()),
            Connection::KeptAlive => lines.extend([
                format!("keepalive_timeout {}s;", self.held_s),
                format!("keepalive_time {}s;", self.held_s),
                "keepalive_requests 1000000;".to_owned(),
            ]),
            Connection::Full | Connection::Resumed => {}
        }
        lines
    }

    fn apache(&self) -> Vec<String> {
        let scope = if self.is_tls13() { "TLSv1.3 " } else { "" };
        let mut lines = vec![
            format!("SSLProtocol -all +{}", self.protocol),
            format!("SSLCipherSuite {scope}{}", self.suite),
        ];
        lines.extend(
            self.groups
                .as_ref()
                .map(|groups| format!("SSLOpenSSLConfCmd Groups {groups}")),
        );
        if self.tls.auth == Some(Auth::Mutual) {
            lines.extend(
                [
                    "SSLVerifyClient require",
                    "SSLCACertificateFile client-ca.pem",
                ]
                .map(str::to_owned),
            );
        }
        lines.extend(
            self.tls
                .dh_bits
                .map(|_| "SSLOpenSSLConfCmd DHParameters dh.pem".to_owned()),
        );
        if self.connection.resumes() {
            lines.extend([
                "SSLSessionTickets on".to_owned(),
                format!("SSLSessionCacheTimeout {}", self.ticket_s),
            ]);
        }
        match self.connection {
            Connection::EarlyData => lines.push("# Apache takes no early data".to_owned()),
            Connection::KeptAlive => lines.extend([
                "KeepAlive On".to_owned(),
                format!("KeepAliveTimeout {}", self.held_s),
                "MaxKeepAliveRequests 0".to_owned(),
            ]),
            Connection::Full | Connection::Resumed => {}
        }
        lines
    }

    fn openssl(&self) -> Vec<String> {
        let command = if self.is_tls13() {
            "Ciphersuites"
        } else {
            "CipherString"
        };
        let mut lines = vec![
            format!("MinProtocol = {}", self.protocol),
            format!("MaxProtocol = {}", self.protocol),
            format!("{command} = {}", self.suite),
        ];
        lines.extend(
            self.groups
                .as_ref()
                .map(|groups| format!("Groups = {groups}")),
        );
        lines
    }
}
