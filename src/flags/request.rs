//! The request flags of `run` and `load`, which mean what they mean in curl.

use tlscost_engine::client::Pin;

use super::HttpFlags;
use super::http_version::HttpVersionFlags;
use super::peer::parse_server_name;

#[derive(clap::Args)]
#[command(next_help_heading = "Request, as in curl")]
pub struct RequestFlags {
    /// A header, as 'Name: value', or @FILE with one on each line. May be repeated
    #[arg(short = 'H', long)]
    pub header: Vec<String>,

    #[command(flatten)]
    pub http: HttpFlags<true>,

    #[command(flatten)]
    pub version: HttpVersionFlags,

    /// Follow up to 10 redirects. Credentials do not go to another origin
    #[arg(short = 'L', long, overrides_with = "location")]
    pub location: bool,

    /// Do not verify the server's certificate
    #[arg(short = 'k', long, overrides_with = "insecure")]
    pub insecure: bool,

    /// Connect to this address for that host and port. May be repeated
    #[arg(long, value_name = "HOST:PORT:ADDRESS")]
    pub resolve: Vec<Pin>,

    /// The server name to send, and to verify the certificate against
    #[arg(long, value_name = "NAME", value_parser = parse_server_name)]
    pub sni: Option<String>,

    /// Allow credentials to go in plaintext to another machine
    #[arg(long)]
    pub allow_plaintext_credentials: bool,
}
