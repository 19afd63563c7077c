//! nginx, in one process.
//!
//! It serves `/page`, the same as `/chunked` and `/until-close`, `/empty` (204) and `/moved`
//! (to `/page`), and stores what is `PUT` under `/upload/` in the site's `www/upload/`.

use std::process::Command;

use super::process::program;
use super::site::Site;
use super::web::{Program, WebServer};
use super::{Config, on_off};

pub type Nginx = WebServer<Httpd>;
pub struct Httpd;

impl Program for Httpd {
    fn command(config: &Config, site: &Site, http_port: u16, https_port: u16) -> Command {
        let text = configuration(config, site, http_port, https_port);
        let file = site.write("nginx.conf", text);
        let mut command = program("nginx");
        command.args(["-e", "stderr", "-p", &site.path(""), "-c", &file]);
        command
    }
}

fn configuration(config: &Config, site: &Site, http_port: u16, https_port: u16) -> String {
    let Config { groups, extra, .. } = config;
    let versions = config.openssl_versions("");
    let suites = config.openssl_suites();
    let tls13_suites = config.openssl_tls13_suites();
    let dh_parameters = site.dh_parameters();
    let tickets = on_off(config.tickets);
    let cache = if config.session_cache {
        "shared:sessions:1m"
    } else {
        "off"
    };
    let early_data = on_off(config.early_data);
    // Left out unless needed: OpenSSL would add a trusted CA to the chain that it sends.
    let client_authority = if config.require_client_certificate {
        "ssl_verify_client on; ssl_client_certificate ca.pem;"
    } else {
        ""
    };
    let choices = config.advised.clone().unwrap_or(format!(
        "
        ssl_protocols {versions};
        ssl_ciphers {suites};
        ssl_conf_command Ciphersuites {tls13_suites};
        ssl_ecdh_curve {groups};
        ssl_dhparam {dh_parameters};
        ssl_session_tickets {tickets};
        ssl_session_cache {cache};
        ssl_early_data {early_data};"
    ));
    format!(
        r#"
daemon off;
master_process off;
pid nginx.pid;
error_log stderr info;
events {{ worker_connections 1024; }}
http {{
    log_format json escape=json '{{"path":"$request_uri",'
        '"status":$status,"version":"$ssl_protocol","suite":"$ssl_cipher",'
        '"resumption":"$ssl_session_reused","sni":"$ssl_server_name",'
        '"client_verify":"$ssl_client_verify","connection":$connection,'
        '"early_data":"$ssl_early_data","protocol":"$server_protocol",'
        '"request_bytes":$request_length,"response_bytes":$bytes_sent}}';
    access_log access.log json;
    client_body_temp_path body;
    fastcgi_temp_path fastcgi;
    proxy_temp_path proxy;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    client_max_body_size 0;
    server {{
        listen 127.0.0.1:{http_port};
        listen 127.0.0.1:{https_port} ssl;
        root www;
        ssl_certificate server.pem;
        ssl_certificate_key server.key;
        {choices}
        {client_authority}

        # The SSI filter hides the length of a file.
        location = /chunked {{ ssi on; ssi_types *; try_files /page =404; }}
        location = /until-close {{
            ssi on; ssi_types *; chunked_transfer_encoding off; try_files /page =404;
        }}
        location = /empty {{ return 204; }}
        location = /moved {{ return 302 /page; }}
        location /upload/ {{ dav_methods PUT; create_full_put_path on; }}
        {extra}
    }}
}}
"#
    )
}
