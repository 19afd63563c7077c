//! The flags that say what to print.

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Print JSON, and nothing else, on stdout
    #[arg(long)]
    pub json: bool,

    /// Leave out progress and warnings
    #[arg(short, long)]
    pub quiet: bool,

    /// Show more: every phase, the handshake's messages and the certificate chain
    #[arg(short, long)]
    pub verbose: bool,
}
