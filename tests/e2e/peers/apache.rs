//! Apache httpd with mod_ssl. It serves `/page`.

use std::process::Command;

use super::process::program;
use super::site::Site;
use super::web::{Program, WebServer};
use super::{Config, on_off};

const MODULES: &str = "/usr/lib/apache2/modules";

pub type Apache = WebServer<Httpd>;
pub struct Httpd;

impl Program for Httpd {
    fn command(config: &Config, site: &Site, http_port: u16, https_port: u16) -> Command {
        let text = configuration(config, site, http_port, https_port);
        let file = site.write("httpd.conf", text);
        let mut command = program("apache2");
        command.args(["-D", "FOREGROUND", "-d", &site.path(""), "-f", &file]);
        command
    }
}

fn configuration(config: &Config, site: &Site, http_port: u16, https_port: u16) -> String {
    let Config { groups, extra, .. } = config;
    let root = site.path("");
    let versions = config.openssl_versions("+");
    let suites = config.openssl_suites();
    let tls13_suites = config.openssl_tls13_suites();
    let tickets = on_off(config.tickets);
    let cache = if config.session_cache {
        "shmcb:sessions(512000)"
    } else {
        "none"
    };
    let client_authority = if config.require_client_certificate {
        "SSLVerifyClient require\nSSLCACertificateFile ca.pem"
    } else {
        ""
    };
    let user = if rustix::process::geteuid().is_root() {
        "User #65534\nGroup #65534"
    } else {
        ""
    };
    let log_format = concat!(
        r#"{"path":"%U%q","status":%>s,"version":"%{SSL_PROTOCOL}x","#,
        r#""suite":"%{SSL_CIPHER}x","resumption":"%{SSL_SESSION_RESUMED}x","#,
        r#""sni":"%{SSL_TLS_SNI}x","client_verify":"%{SSL_CLIENT_VERIFY}x","#,
        r#""request_bytes":%I,"response_bytes":%O}"#
    );
    let choices = config.advised.clone().unwrap_or(format!(
        "
    SSLProtocol -all {versions}
    SSLCipherSuite {suites}
    SSLCipherSuite TLSv1.3 {tls13_suites}
    SSLOpenSSLConfCmd Groups {groups}
    SSLSessionTickets {tickets}"
    ));
    format!(
        r#"
LoadModule mpm_event_module {MODULES}/mod_mpm_event.so
LoadModule authz_core_module {MODULES}/mod_authz_core.so
LoadModule socache_shmcb_module {MODULES}/mod_socache_shmcb.so
LoadModule ssl_module {MODULES}/mod_ssl.so
{user}
ServerName localhost
DefaultRuntimeDir {root}
PidFile httpd.pid
ErrorLog output
CustomLog access.log {log_format:?}
DocumentRoot {root}www
StartServers 1
Listen 127.0.0.1:{http_port}
Listen 127.0.0.1:{https_port}
SSLSessionCache {cache}
<VirtualHost 127.0.0.1:{https_port}>
    SSLEngine on
    SSLCertificateFile server.pem
    SSLCertificateKeyFile server.key
    {choices}
    {client_authority}
    {extra}
</VirtualHost>
"#
    )
}
