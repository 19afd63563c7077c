//! One piece of advice, loaded into nginx, Apache and `openssl s_client`.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use openssl::bn::BigNum;
use openssl::dh::Dh;
use serde_json::Value;

use super::{advise_under, assert_says, choice, lines, strings};
use crate::peers::Config;
use crate::peers::apache::Httpd;
use crate::peers::nginx;
use crate::peers::process::{Finished, finish, program};
use crate::peers::site::{Key, Site};
use crate::peers::web::{Program, WebServer};
use crate::support;

pub fn openssl_cnf(lines: &str) -> String {
    format!("openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\n{lines}")
}

/// The policy's versions, suites and groups as a result file holds them, by the names that `scan` uses.
fn allowed(summary_file: &str) -> Value {
    let text = std::fs::read_to_string(summary_file).unwrap();
    let line = text.lines().find(|line| line.contains("advice_brief"));
    serde_json::from_str::<Value>(line.unwrap()).unwrap()["record"]["value"]["allowed"].take()
}

/// The major and minor release that follow `words`.
fn release_after(words: &str, text: &str) -> Vec<u32> {
    let (_, rest) = text.rsplit_once(words).expect(text);
    let numbers = rest.split(['.', ' ']).take(2);
    numbers.map(|number| number.parse().unwrap()).collect()
}

/// The server's certificate serves as the client's too, since the advice gives both one type of key.
pub fn s_client(port: u16, site: &Site, lines: &str, flags: &[&str]) -> Finished {
    let mut client = program("openssl");
    client
        .env("OPENSSL_CONF", site.write("client.cnf", openssl_cnf(lines)))
        .args([
            "s_client",
            "-brief",
            "-connect",
            &format!("127.0.0.1:{port}"),
        ])
        .args([
            "-cert",
            &site.path("server.pem"),
            "-key",
            &site.path("server.key"),
        ]);
    finish(client.args(flags), "")
}

/// A server with the DH parameters that a comment in its lines asks for, put where that says.
type Prepared<P> = WebServer<WithParameters<P>>;
struct WithParameters<P>(PhantomData<P>);

impl<P: Program> Program for WithParameters<P> {
    fn command(config: &Config, site: &Site, http_port: u16, https_port: u16) -> Command {
        // First, since it may write a dh.pem of its own.
        let command = P::command(config, site, http_port, https_port);
        let advised = config.advised.as_deref().unwrap();
        if let Some((before, after)) = advised.split_once(" DH parameters of ") {
            let prime = match after.starts_with("3072 bits") {
                true => BigNum::get_rfc3526_prime_3072(),
                false => BigNum::get_rfc3526_prime_2048(),
            };
            let group = Dh::from_pqg(prime.unwrap(), None, BigNum::from_u32(2).unwrap());
            let pem = group.unwrap().params_to_pem().unwrap();
            let certificate = std::fs::read(site.path("server.pem")).unwrap();
            match before.ends_with("# Append") {
                true => site.write("server.pem", [certificate, pem].concat()),
                false => site.write("dh.pem", pem),
            };
        }
        command
    }
}

pub struct Advice {
    policy: String,
    pub summary: Value,
    allowed: Value,
}

impl Advice {
    pub fn new(policy: &str, flags: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = format!("{}/advice.jsonl", folder.path().display());
        let summary = advise_under(policy, &format!("{flags} -o {file}"));
        // What a user copies from the terminal is the same, line for line.
        let shown = support::run(&["report", &file])
            .stdout
            .replace("\n  ", "\n");
        for program in ["nginx", "apache", "openssl"] {
            assert_says(&shown, &lines(&summary, program));
        }
        Self {
            policy: policy.to_owned(),
            summary,
            allowed: allowed(&file),
        }
    }

    pub fn chosen(&self, key: &str) -> &Value {
        &choice(&self.summary)[key]
    }

    fn config(&self, program: &str) -> Config {
        let advised = lines(&self.summary, program).replace("client-ca.pem", "ca.pem");
        Config {
            key: match self.chosen("key_type").as_str().unwrap() {
                "ecdsa-p256" => Key::EcdsaP256,
                "ecdsa-p384" => Key::EcdsaP384,
                "ed25519" => Key::Ed25519,
                rsa => Key::Rsa(rsa["rsa-".len()..].parse().unwrap()),
            },
            advised: Some(advised),
            ..Config::default()
        }
    }

    /// Both servers make the advised handshake, unless the installed OpenSSL lacks its suite or is
    /// older than the lines say. Then they must fail.
    pub fn check(&self) {
        println!(
            "{}: {}",
            self.summary["advice"]["ranking"][0]["name"],
            self.policy.replace('\n', " ")
        );
        let installed = finish(program("openssl").arg("version"), "").expect_success();
        let needed = release_after("with OpenSSL ", &lines(&self.summary, "nginx"));
        let (nginx, apache) = (self.config("nginx"), self.config("apache"));
        let can_work = needed <= release_after("OpenSSL ", &installed) && self.has_suite();
        if !can_work {
            let is_required = std::env::var_os("TLSCOST_EVERY_HANDSHAKE").is_some();
            assert!(!is_required, "{installed} lacks what the advice needs");
            println!("the installed OpenSSL lacks it, so no handshake is checked");
        }
        let works = |check: &dyn Fn()| catch_unwind(AssertUnwindSafe(check)).is_ok();
        assert_eq!(
            works(&|| self.check_server(&Prepared::<nginx::Httpd>::start(&nginx), "nginx")),
            can_work
        );
        assert_eq!(
            works(&|| self.check_server(&Prepared::<Httpd>::start(&apache), "apache")),
            can_work && !lines(&self.summary, "apache").contains("# Apache refuses")
        );
    }

    /// Builds of OpenSSL differ in their suites.
    fn has_suite(&self) -> bool {
        let mut list = program("openssl");
        list.args(["ciphers", "-stdname", "ALL:COMPLEMENTOFALL:@SECLEVEL=0"]);
        let suite = self.chosen("cipher").as_str().unwrap();
        self.chosen("tls") == "1.3" || finish(&mut list, "").expect_success().contains(suite)
    }

    fn check_server<P: Program>(&self, server: &WebServer<P>, name: &str) {
        let site = &server.site;
        let client_lines = lines(&self.summary, "openssl");
        let printed = s_client(server.https_port, site, &client_lines, &[]).expect_success();
        let version = self.chosen("tls").as_str().unwrap();
        assert_says(
            &printed,
            &format!("version: TLSv{}\n", version.trim_end_matches(".0")),
        );
        if let Some(bits) = self.chosen("dh_bits").as_u64() {
            assert_says(&printed, &format!("DH, {bits} bits"));
        }
        self.check_connection(server, name);

        let identity = [
            "--cert",
            &site.path("server.pem"),
            "--key",
            &site.path("server.key"),
        ];
        let url = server.https("/");
        let scan = [&["scan", "--json", "-k", &url], &identity[..]].concat();
        self.check_profile(&support::run(&scan).json(), name);
    }

    /// `run` fails on a connection that is not the one asked for.
    fn check_connection<P: Program>(&self, server: &WebServer<P>, name: &str) {
        let connection = match self.chosen("connection").as_str().unwrap() {
            "0rtt" if name == "apache" => "resumed",
            kind => kind,
        };
        let url = server.https("/page");
        let mut flags = vec![&url[..], "-k", "-n", "1", "--warmup", "0"];
        let kinds = format!("full,{connection}");
        flags.extend(["--connection", &kinds]);
        for (flag, key) in [
            ("--tls", "tls"),
            ("--cipher", "cipher"),
            ("--group", "group"),
            ("--auth", "auth"),
        ] {
            flags.extend(
                self.chosen(key)
                    .as_str()
                    .into_iter()
                    .flat_map(|value| [flag, value]),
            );
        }
        let [certificate, key] = ["server.pem", "server.key"].map(|file| server.site.path(file));
        if self.chosen("auth") == "mutual" {
            let anonymous = support::run(&[&["run"], &flags[..flags.len() - 2]].concat());
            assert_ne!(
                anonymous.status, 0,
                "{name} let in a client without a certificate"
            );
            flags.extend(["--cert", &certificate, "--key", &key]);
        }
        let case = &support::measure(&flags)["cases"][0];
        if self.chosen("tickets") == 0 {
            assert!(
                !case["messages"].to_string().contains("NewSessionTicket"),
                "{name}"
            );
        }
        if connection == "resumed" {
            assert_eq!(case["ticket_lifetime_s"], 7200, "{name}");
        }
    }

    /// The server accepts nothing that the policy forbids, and all else that no comment rules out.
    fn check_profile(&self, profile: &Value, name: &str) {
        let context = format!("{name}:\n{}{profile:#}", lines(&self.summary, name));
        if let Some(verdict) = profile["mozilla"].get(&self.policy) {
            assert_eq!(verdict["meets"], true, "{context}");
        }
        if name == "nginx" && self.chosen("tickets") == 0 && self.chosen("tls") != "1.3" {
            assert_says(
                &profile["resumption"]["by_id"].to_string(),
                "gave no session",
            );
        }
        let has_tls13 = strings(&self.allowed["versions"]).contains(&"1.3");
        assert!(
            !(has_tls13 && context.contains("is outside the policy")),
            "{context}"
        );
        let allows = |rule: &str, name: &str| strings(&self.allowed[rule]).contains(&name);
        let mut accepted = Vec::new();
        for (version, offer) in profile["versions"].as_object().unwrap() {
            if offer["status"] != "accepted" {
                continue;
            }
            let suites = offer["ciphers"].as_array().unwrap().iter();
            let suites = Vec::from_iter(suites.map(|suite| suite["name"].as_str().unwrap()));
            assert!(allows("versions", version), "{context}");
            assert!(
                suites.iter().all(|suite| allows("ciphers", suite)),
                "{context}"
            );
            let groups = strings(&offer["groups"]);
            assert!(
                groups.iter().all(|group| {
                    allows("groups", group) || context.contains(&format!("# {group} is outside"))
                }),
                "{context}"
            );
            if self.chosen("tls") == version {
                assert_eq!(self.chosen("cipher"), suites[0], "{context}");
            }
            accepted.extend(suites.into_iter().map(|suite| (version, suite)));
        }
        let is_rsa = self.chosen("key_type").as_str().unwrap().starts_with("rsa");
        for suite in strings(&self.allowed["ciphers"]) {
            let version = if suite.contains("_WITH_") {
                "1.2"
            } else {
                "1.3"
            };
            let suits_key = version == "1.3" || suite.contains("_RSA_") == is_rsa;
            let is_ruled_out =
                suite.starts_with("TLS_DHE") && context.contains("needs DH parameters");
            if allows("versions", version) && suits_key && !is_ruled_out {
                assert!(
                    accepted.contains(&(&version.to_owned(), suite)),
                    "{suite}: {context}"
                );
            }
        }
    }
}
