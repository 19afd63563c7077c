//! The frame that every report shares.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use tlscost_model::summary::Environment;
use tlscost_model::text::printable;
use tlscost_model::warning::Warning;

use super::{blocks, chart};
pub use crate::wording::machine as describe;

const STYLE: &str = include_str!("page.css");
/// Even text that slipped past the escaping could run nothing and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// Findings come first, then warnings, the sections in order, and the environment.
#[derive(Default)]
pub struct Page {
    title: String,
    findings: Vec<String>,
    warnings: Vec<String>,
    sections: Vec<(String, Markup)>,
    environments: Vec<Markup>,
}

impl Page {
    pub fn new(title: &str) -> Self {
        Self {
            title: printable(title),
            ..Self::default()
        }
    }

    pub fn findings(mut self, sentences: &[String]) -> Self {
        (self.findings).extend(sentences.iter().map(|text| printable(text)));
        self
    }

    pub fn warnings(mut self, warnings: &[Warning]) -> Self {
        (self.warnings).extend(warnings.iter().map(|warning| printable(&warning.message)));
        self
    }

    /// A section whose blocks are all empty is left out.
    pub fn section(mut self, title: &str, blocks: impl IntoIterator<Item = Markup>) -> Self {
        let content = html! { @for block in blocks { (block) } };
        if !content.0.is_empty() {
            self.sections.push((printable(title), content));
        }
        self
    }

    /// The machine, and the command that repeats the measurement.
    pub fn environment(self, environment: &Environment, repeat: Option<&str>) -> Self {
        self.machine(None, describe(environment), repeat)
    }

    pub fn machine(
        mut self,
        name: Option<&str>,
        facts: Vec<(&str, String)>,
        repeat: Option<&str>,
    ) -> Self {
        self.environments.push(html! {
            @if let Some(name) = name { h3 { (printable(name)) } }
            (blocks::facts(facts))
            @if let Some(command) = repeat.filter(|command| !command.is_empty()) {
                p { "To repeat this measurement:" }
                pre { code { (printable(command)) } }
            }
        });
        self
    }

    /// The document as one file.
    pub(super) fn of(document: &crate::Document) -> Self {
        let mut page = Self::new(&document.title).findings(&Vec::from_iter(
            document.findings_in(crate::Medium::Page).cloned(),
        ));
        page.warnings = document.warnings.iter().map(|it| printable(it)).collect();
        page.environments = vec![super::content::blocks(&document.environments)];
        (document.sections.iter()).fold(page, |page, (title, block)| {
            page.section(title, [super::content::blocks(std::slice::from_ref(block))])
        })
    }

    pub fn render(mut self) -> String {
        let environments = std::mem::take(&mut self.environments);
        let page = self.section("Environment", environments);
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    // Without an icon of its own, a served page makes the browser ask for one.
                    link rel="icon" href="data:,";
                    title { (page.title) }
                    style { (PreEscaped(STYLE)) (PreEscaped(chart::STYLE)) }
                }
                body { main { (page.body()) } }
            }
        };
        document.into_string() + "\n"
    }

    fn body(&self) -> Markup {
        html! {
            h1 { (self.title) }
            @if !self.findings.is_empty() {
                ul.findings { @for finding in &self.findings { li { (finding) } } }
            }
            @for warning in &self.warnings { p.warning { strong { "Warning: " } (warning) } }
            @if self.sections.len() > 2 {
                nav {
                    @for (index, (title, _)) in self.sections.iter().enumerate() {
                        a href={ "#section-" (index) } { (title) }
                    }
                }
            }
            @for (index, (title, content)) in self.sections.iter().enumerate() {
                section id={ "section-" (index) } { h2 { (title) } (content) }
            }
        }
    }
}
