//! Whose algorithms are timed: one build of a TLS library.

use anyhow::{Context, Result};
use tlscost_model::UsageError;
use tlscost_model::settings::LibraryChoice;
use tlscost_tls::library::{self, Library, Source};
use tlscost_tls::primitives::Primitives;

use super::catalogue::Algorithm;
use super::job::{self, Job};
use super::record::{LibraryBuild, OWN_CODE};

/// A library, under the words that chose it.
#[derive(Clone)]
pub struct Build {
    pub choice: LibraryChoice,
    pub config: Option<String>,
    pub library: &'static dyn Library,
}

impl Build {
    /// Each library, and a source tree once for each configuration header.
    pub fn load_all(
        choices: &[LibraryChoice],
        configs: &[String],
    ) -> Result<Vec<Self>, UsageError> {
        let (mut builds, mut seen) = (Vec::new(), Vec::new());
        let default = [LibraryChoice::default()];
        for choice in if choices.is_empty() {
            &default
        } else {
            choices
        } {
            let given = configs.iter().map(|config| Some(config.as_str()));
            for config in given.chain(configs.is_empty().then_some(None)) {
                let source = Source::new(choice, config);
                if seen.contains(&source) {
                    continue;
                }
                builds.push(Self {
                    choice: choice.clone(),
                    config: (source.config.as_ref()).and(config).map(str::to_owned),
                    library: library::load(&source)
                        .map_err(|error| UsageError(format!("{error:#}")))?,
                });
                seen.push(source);
            }
        }
        match configs.is_empty() || builds.iter().any(|build| build.config.is_some()) {
            true => Ok(builds),
            false => Err(UsageError(
                "--library-config needs a source tree, as in --library mbedtls=DIR".to_owned(),
            )),
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        (&self.choice, &self.config) == (&other.choice, &other.config)
    }

    pub fn primitives(&self) -> &'static dyn Primitives {
        self.library.primitives()
    }

    pub fn describe(&self) -> LibraryBuild {
        let about = self.library.about();
        LibraryBuild {
            library: self.choice.to_string(),
            library_config: self.config.clone(),
            name: about.name.to_owned(),
            version: about.version,
            build: about.build,
        }
    }

    /// Puts the library's name on an algorithm's rows, or on a row that says it lacks the algorithm.
    pub fn claim(&self, algorithm: &Algorithm, jobs: Result<Vec<Job>>) -> Result<Vec<Job>> {
        let name = self.choice.name.title();
        let mut jobs = job::or_unavailable(algorithm, jobs)
            .with_context(|| format!("{} failed its check in {name}", algorithm.name))?;
        for Job { row, .. } in &mut jobs {
            (row.library, row.library_config) = match algorithm.is_own() {
                true => (Some(OWN_CODE.to_owned()), None),
                false => (Some(self.choice.to_string()), self.config.clone()),
            };
        }
        Ok(jobs)
    }
}
