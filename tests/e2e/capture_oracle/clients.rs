//! Runs a script in its client.
//!
//! The programs in `peers/` take `HOST PORT VERSION CERTIFICATE CONNECTIONS STEP...`, where
//! CERTIFICATE is `yes` or `no`. They take these steps on each connection:
//!
//! | Step | Meaning |
//! |---|---|
//! | `write:HEX` | write these bytes |
//! | `read:HEX` | read up to a part that ends with these bytes |
//! | `fetch:PATH:BYTES` | make an HTTP/2 request with a body of this size, and read its reply |
//! | `pause:MS` | wait |
//! | `update:` | update both sides' keys |
//! | `alert:` | send close_notify |

use std::process::Command;
use std::{env, fs};

use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::x509::X509;

use super::script::{Client, Exchange, Protocol, Script};
use crate::peers::process::{build, finish, program};
use crate::peers::site::Site;

const KEYS: &str = "clients.keys";
/// MQTT 3.1.1, with a clean session and no client name.
const CONNECT: &str = "100c00044d5154540402003c0000";

/// Where a newer Mbed TLS than the system's is installed. Debian 12's has no TLS 1.3.
pub fn mbedtls_prefix() -> Option<String> {
    env::var("TLSCOST_MBEDTLS").ok()
}

pub fn java() -> Command {
    let mut command = program("java");
    command.args([
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-cp",
        ".",
        "Peer",
    ]);
    command
}

pub struct Clients<'a>(&'a Site);

impl<'a> Clients<'a> {
    pub fn build(site: &'a Site) -> Self {
        // mosquitto_pub has no flag for the highest version.
        let limit =
            "openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\nMaxProtocol=TLSv1.2";
        site.write("tls12.cnf", limit);
        site.write("go.mod", "module peer\n\ngo 1.24\n");
        site.write("peer.go", include_str!("peers/peer.go"));
        site.write("Peer.java", include_str!("peers/Peer.java"));
        site.write("steps.c", include_str!("peers/steps.c"));
        site.write("gnutls.c", include_str!("peers/gnutls.c"));
        site.write("mbedtls.c", include_str!("peers/mbedtls.c"));
        site.write(
            "mbedtls_config.c",
            include_str!("../peers/mbedtls_config.c"),
        );
        let mbedtls = mbedtls_prefix().map_or(String::new(), |prefix| {
            format!("-I{prefix}/include -L{prefix}/lib -Wl,-rpath,{prefix}/lib")
        });
        for line in [
            "go build -buildvcs=false -o peer peer.go",
            "javac Peer.java",
            "cc -Wall -o gnutls gnutls.c -lgnutls",
            &format!("cc -Wall -o mbedtls mbedtls.c {mbedtls} -lmbedtls -lmbedx509 -lmbedcrypto"),
        ] {
            let mut words = line.split_whitespace();
            let mut compiler = program(words.next().unwrap());
            build(
                compiler
                    .args(words)
                    .env("CGO_ENABLED", "0")
                    .current_dir(site.path("")),
            );
        }
        for name in ["client", "server"] {
            let read = |ending| fs::read(site.path(&format!("{name}.{ending}"))).unwrap();
            let store = Pkcs12::builder()
                .name(name)
                .cert(&X509::from_pem(&read("pem")).unwrap())
                .pkey(&PKey::private_key_from_pem(&read("key")).unwrap())
                .build2("test");
            site.write(&format!("{name}.p12"), store.unwrap().to_der().unwrap());
        }
        Self(site)
    }

    /// A client that fails gives its output.
    pub fn run(&self, script: &Script) -> Result<(), String> {
        let mut command = match script.client {
            Client::Curl => curl(script),
            Client::Mosquitto => mosquitto(script),
            Client::Java => with_steps(java(), script),
            Client::Go => with_steps(program(self.0.path("peer")), script),
            Client::Gnutls => with_steps(program(self.0.path("gnutls")), script),
            Client::Mbedtls => with_steps(program(self.0.path("mbedtls")), script),
        };
        command
            .current_dir(self.0.path(""))
            .env("SSLKEYLOGFILE", KEYS);
        let outcome = finish(&mut command, "");
        (outcome.succeeded.then_some(())).ok_or_else(|| format!("{script:?}\n{}", outcome.text))
    }

    pub fn keys(&self) -> String {
        fs::read_to_string(self.0.path(KEYS)).unwrap()
    }
}

fn curl(script: &Script) -> Command {
    let mut command = program("curl");
    for (index, exchange) in script.exchanges.iter().enumerate() {
        let is_http2 = script.protocol == Protocol::Http2;
        command
            .args((index > 0).then_some("--next"))
            .args(["-sSfkg", "-o", "/dev/null", "--tls-max", script.version()])
            .arg(if is_http2 { "--http2" } else { "--http1.1" })
            .arg(format!("https://{}{}", script.address(), path(exchange)));
        if script.has_certificate {
            command.args(["--cert", "client.pem", "--key", "client.key"]);
        }
        if exchange.request_bytes > 0 {
            command.args(["-d", &"x".repeat(exchange.request_bytes)]);
        }
    }
    command
}

/// A message of QoS 1 for each exchange after CONNECT, or else one that nothing answers.
fn mosquitto(script: &Script) -> Command {
    let (address, answered) = (script.address(), script.exchanges.len() - 1);
    let mut command = program("mosquitto_pub");
    command
        .args([
            "-h",
            &address.ip().to_string(),
            "-p",
            &address.port().to_string(),
        ])
        .args(["--cafile", "ca.pem", "--insecure", "-t", "a"])
        .envs((!script.is_tls13).then_some(("OPENSSL_CONF", "tls12.cnf")))
        .args([
            "-V",
            if script.number.is_multiple_of(2) {
                "5"
            } else {
                "311"
            },
        ])
        .args(["-m", &"x".repeat(script.exchanges[0].request_bytes)])
        .args(["-q", &answered.min(1).to_string()])
        .args(["--repeat", &answered.max(1).to_string()]);
    command
}

fn with_steps(mut command: Command, script: &Script) -> Command {
    let address = script.address();
    command
        .args([address.ip().to_string(), address.port().to_string()])
        .args([
            script.version(),
            if script.has_certificate { "yes" } else { "no" },
        ])
        .arg(script.connections.to_string());
    for (index, exchange) in script.exchanges.iter().enumerate() {
        command
            .arg(format!("pause:{}", exchange.pause_ms))
            .args(exchange.updates_keys.then_some("update:"))
            .args(steps(script.protocol, index, exchange));
    }
    command
        .arg(format!("pause:{}", script.linger_ms))
        .args(script.sends_disconnect.then_some("write:e000"))
        .args(script.sends_alert.then_some("alert:"));
    command
}

fn steps(protocol: Protocol, index: usize, exchange: &Exchange) -> Vec<String> {
    let (path, body) = (path(exchange), "x".repeat(exchange.request_bytes));
    let (request, end_of_reply) = match protocol {
        Protocol::Http2 => return vec![format!("fetch:{path}:{}", body.len())],
        Protocol::Http1 => {
            let head = format!("Host: localhost\r\nContent-Length: {}", body.len());
            (
                hex::encode(format!("POST {path} HTTP/1.1\r\n{head}\r\n\r\n{body}")),
                "24",
            )
        }
        Protocol::Echo => (hex::encode(format!("{body:.1000}\n")), "0a"),
        Protocol::Mqtt if index == 0 => (CONNECT.to_owned(), "20020000"),
        // PINGREQ and PINGRESP.
        Protocol::Mqtt if body.len() < 4 => ("c000".to_owned(), "d000"),
        // PUBLISH to the topic `a` with QoS 1, and PUBACK.
        Protocol::Mqtt => ("3206000161000178".to_owned(), "40020001"),
    };
    vec![format!("write:{request}"), format!("read:{end_of_reply}")]
}

/// The servers wait so many milliseconds, and send so many bytes, of which the last is `$`.
fn path(exchange: &Exchange) -> String {
    format!("/{}/{}", exchange.delay_ms, exchange.reply_bytes)
}
