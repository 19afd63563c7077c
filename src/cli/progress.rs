//! The progress bar. It is drawn between samples, never by a thread that could disturb one.

use std::io::Write;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use terminal_size::Width;
use tlscost_model::entry::Entry;
use tlscost_model::sample::Stage;

const REDRAWS_PER_SECOND: u8 = 5;

/// The samples of a run.
pub struct Progress {
    bar: ProgressBar,
    cases: u64,
}

impl Progress {
    pub fn new(cases: usize, is_quiet: bool) -> Self {
        let bar = bar("{msg}", None, is_quiet);
        bar.set_message("setting up");
        Self {
            bar,
            cases: cases as u64,
        }
    }

    /// Keeps the samples that were read back from a file out of the time left.
    pub fn restart_clock(&self) {
        self.bar.reset_eta();
    }

    pub fn note(&self, entry: &Entry) {
        match entry {
            Entry::Schedule { blocks } => {
                self.bar
                    .set_style(style("measuring {bar:40} {pos}/{len} samples, {eta} left"));
                self.bar.set_length(u64::from(*blocks) * self.cases);
                self.bar.reset();
            }
            Entry::Sample(sample) if sample.stage == Stage::Warmup => {
                self.bar.set_message("warming up")
            }
            Entry::Sample(sample) if sample.stage == Stage::Counted => self.bar.inc(1),
            _ => {}
        }
    }
}

/// Shows only on a terminal, and clears itself when dropped.
pub fn bar(template: &str, length: Option<u64>, is_quiet: bool) -> ProgressBar {
    let target = if is_quiet {
        ProgressDrawTarget::hidden()
    } else {
        ProgressDrawTarget::stderr_with_hz(REDRAWS_PER_SECOND)
    };
    ProgressBar::with_draw_target(length, target)
        .with_style(style(template))
        .with_finish(ProgressFinish::AndClear)
}

/// Replaces the terminal's last line, or clears it if `line` is empty.
pub fn status(line: &str) {
    let mut terminal = std::io::stderr().lock();
    if let Some((Width(columns), _)) = terminal_size::terminal_size_of(&terminal) {
        let line = String::from_iter(line.chars().take(usize::from(columns).saturating_sub(1)));
        let _ = write!(terminal, "\r\x1b[K{line}");
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
