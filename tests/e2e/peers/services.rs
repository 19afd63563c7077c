//! Servers that are not web servers, each with a certificate that its site's `ca.pem` trusts.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::process::{Daemon, build, finish, program, wait_until};
use super::site::{Key, Site};
use crate::support::{free_port, words};

/// Debian's `nobody` and `nogroup`.
const NOBODY: u32 = 65_534;

pub struct Service {
    pub port: u16,
    /// Another port, where the server has a use for one.
    pub second_port: u16,
    daemon: Daemon,
    pub site: Site,
}

impl Service {
    /// In `line` and `config`, `@/` is the site's folder, and `PORT` and `SECOND` are the ports.
    /// `config` becomes the file `@/config`. `prepare` gets the site before the server starts.
    fn start(line: &str, config: &str, prepare: impl FnOnce(&Site)) -> Self {
        let (site, port, second_port) = (Site::new(Key::EcdsaP256), free_port(), free_port());
        let fill = |text: &str| {
            (text.replace("@/", &site.path("")))
                .replace("PORT", &port.to_string())
                .replace("SECOND", &second_port.to_string())
        };
        site.write("config", fill(config));
        fs::set_permissions(site.path("server.key"), Permissions::from_mode(0o600)).unwrap();
        for name in ["", "server.key"].into_iter().filter(|_| is_root()) {
            chown(site.path(name), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        prepare(&site);
        let daemon = Daemon::start(
            &mut unprivileged(&fill(line)),
            site.path("output").into(),
            port,
        );
        Self {
            port,
            second_port,
            daemon,
            site,
        }
    }

    /// How many lines of its log hold `text`, once that is at least `least`.
    pub fn logged(&self, text: &str, least: usize) -> usize {
        let log = || self.daemon.output() + &self.site.read("log");
        let count = || log().lines().filter(|line| line.contains(text)).count();
        assert!(
            wait_until(|| count() >= least),
            "too few of {text:?} in:\n{}",
            log()
        );
        count()
    }

    pub fn postgres(has_tls: bool) -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("see .ci/packages");
        let bin = versions
            .flatten()
            .map(|it| it.path())
            .max()
            .unwrap()
            .join("bin");
        let bin = bin.display();
        let line = format!(
            "{bin}/postgres -D @/data -h 127.0.0.1 -p PORT -k @/ -c ssl={has_tls} -c fsync=off \
             -c ssl_cert_file=@/server.pem -c ssl_key_file=@/server.key -c log_connections=on"
        );
        let service = Self::start(&line, "", |site| {
            let line = format!(
                "{bin}/initdb -N -A trust -U tester -D {}",
                site.path("data")
            );
            build(&mut unprivileged(&line));
        });
        service.logged("ready to accept connections", 1);
        service
    }

    /// TLS is on `port`, and plaintext on `second_port`.
    pub fn redis(password: &str) -> Self {
        let config = format!(
            "bind 127.0.0.1\nport SECOND\ntls-port PORT\ntls-cert-file @/server.pem\n\
             tls-key-file @/server.key\ntls-auth-clients no\nsave ''\nrequirepass {password}\n"
        );
        Self::start("redis-server @/config", &config, |_| {})
    }

    /// STARTTLS is on `port`, and TLS from the first byte on `second_port`. It takes no mail.
    pub fn exim(offers_tls: bool) -> Self {
        let hosts = if offers_tls { "*" } else { "" };
        let (user, group) = account();
        let config = format!(
            "exim_user = {user}\nexim_group = {group}\n\
             primary_hostname = localhost\nspool_directory = @/spool\nlog_file_path = @/%slog\n\
             keep_environment =\nlocal_interfaces = 127.0.0.1\ndaemon_smtp_ports = PORT : SECOND\n\
             tls_on_connect_ports = SECOND\ntls_advertise_hosts = {hosts}\nsmtp_accept_max = 0\n\
             tls_certificate = @/server.pem\ntls_privatekey = @/server.key\n\
             smtp_banner = first line\\nsecond line\nlog_selector = +smtp_no_mail\n"
        );
        Self::start("exim4 -C @/config -bdf -v", &config, |_| {})
    }

    /// `protocol` is `imap` or `pop3`.
    pub fn dovecot(protocol: &str) -> Self {
        let (user, group) = account();
        let config = format!(
            "protocols = {protocol}\nlisten = 127.0.0.1\nbase_dir = @/run\nstate_dir = @/run\n\
             log_path = @/log\nssl_cert = <@/server.pem\nssl_key = <@/server.key\n\
             default_internal_user = {user}\ndefault_login_user = {user}\ndefault_internal_group = {group}\n\
             login_log_format_elements = %k\npassdb {{\ndriver = static\n}}\nservice anvil {{\nchroot =\n}}\n\
             service {protocol}-login {{\nchroot =\nservice_count = 0\n\
             inet_listener {protocol} {{\nport = PORT\n}}\ninet_listener {protocol}s {{\nport = 0\n}}\n}}\n"
        );
        Self::start("dovecot -F -c @/config", &config, |_| {})
    }

    pub fn vsftpd() -> Self {
        let config = "listen=YES\nlisten_address=127.0.0.1\nlisten_port=PORT\nrun_as_launching_user=YES\n\
            anonymous_enable=YES\nssl_enable=YES\nallow_anon_ssl=YES\nseccomp_sandbox=NO\nmax_per_ip=0\n\
            rsa_cert_file=@/server.pem\nrsa_private_key_file=@/server.key\nbanner_file=@/banner\n\
            xferlog_enable=YES\nlog_ftp_protocol=YES\nvsftpd_log_file=@/log\n";
        Self::start("vsftpd @/config", config, |site| {
            site.write("banner", "first line\nsecond line\n");
            if is_root() {
                chown(site.path("config"), Some(NOBODY), None).unwrap();
            }
        })
    }

    pub fn slapd(has_tls: bool) -> Self {
        let config = "TLSCertificateFile @/server.pem\nTLSCertificateKeyFile @/server.key\n";
        let line = "slapd -f @/config -h ldap://127.0.0.1:PORT -d stats";
        Self::start(line, if has_tls { config } else { "" }, |_| {})
    }

    pub fn mariadb(has_tls: bool) -> Self {
        let tls = if has_tls {
            "--ssl-cert=@/server.pem --ssl-key=@/server.key"
        } else {
            "--skip-ssl"
        };
        let line = format!(
            "mariadbd --no-defaults --datadir=@/ --socket=@/socket --bind-address=127.0.0.1 \
             --port=PORT --skip-grant-tables --skip-innodb --default-storage-engine=memory {tls}"
        );
        let service = Self::start(&line, "", |_| {});
        service.logged("ready for connections", 1);
        service
    }

    pub fn prosody() -> Self {
        let config = r#"data_path = "@/"; certificates = "@/"; log = { info = "@/log" }
            interfaces = { "127.0.0.1" }; c2s_ports = { PORT }
            modules_enabled = { "tls", "saslauth" }; modules_disabled = { "s2s" }
            ssl = { certificate = "@/server.pem", key = "@/server.key" }
            VirtualHost "localhost""#;
        // It tells the language of its configuration from the file's name.
        Self::start("prosody -F --config @/config.lua", config, |site| {
            site.write("config.lua", site.read("config"));
        })
    }

    /// A proxy that wants this login, and tunnels only to these ports.
    pub fn tinyproxy(user: &str, password: &str, ports: &[u16]) -> Self {
        let allowed = String::from_iter(ports.iter().map(|port| format!("ConnectPort {port}\n")));
        let config = format!(
            "Listen 127.0.0.1\nPort PORT\nTimeout 60\nLogLevel Connect\nLogFile \"@/log\"\n\
             BasicAuth {user} {password}\n{allowed}"
        );
        Self::start("tinyproxy -d -c @/config", &config, |_| {})
    }
}

/// The names of the user and the group that the servers run as.
fn account() -> (String, String) {
    let name = |line| {
        let printed = finish(&mut unprivileged(line), "").expect_success();
        printed.trim().to_owned()
    };
    (name("id -un"), name("id -gn"))
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Several of these servers refuse to run as root, and none needs to.
fn unprivileged(line: &str) -> Command {
    let words = words(line);
    let mut command = program(words[0]);
    command.args(&words[1..]).current_dir("/");
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
