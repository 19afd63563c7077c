//! One page of a journey, as the user describes it.

use serde::Deserialize;

use super::{Header, HeaderError, Request};
use crate::payload::Body;
use crate::target;

#[derive(Clone, Debug, Default)]
pub struct Step {
    path: String,
    pub method: Option<String>,
    pub headers: Vec<Header>,
    pub body: Option<String>,
}

/// The form in which a study file's step reaches the flags.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    path: String,
    method: Option<String>,
    #[serde(default)]
    headers: Vec<String>,
    body: Option<String>,
}

/// Why a text describes no page.
#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error("a page's path begins with /, and '{0}' does not")]
    RelativePath(String),
    #[error("a step has a path, and may have a method, headers and a body")]
    Keys,
    #[error("'{0}' is not an HTTP method")]
    Method(String),
    #[error(transparent)]
    Header(#[from] HeaderError),
}

impl Step {
    /// A journey stays with the URL's server, so that its cookies and credentials do.
    pub fn at(path: &str) -> Result<Self, StepError> {
        let step = Self {
            path: path.trim().to_owned(),
            ..Self::default()
        };
        if !step.path.starts_with('/') {
            return Err(StepError::RelativePath(step.shown()));
        }
        Ok(step)
    }

    pub fn from_json(text: &str) -> Result<Self, StepError> {
        let written: Written = serde_json::from_str(text).map_err(|_| StepError::Keys)?;
        if let Some(method) = written
            .method
            .as_ref()
            .filter(|method| !Header::is_token(method.trim()))
        {
            return Err(StepError::Method(method.clone()));
        }
        Ok(Self {
            method: written.method.map(|method| method.trim().to_uppercase()),
            headers: written
                .headers
                .iter()
                .map(|text| text.parse())
                .collect::<Result<_, _>>()?,
            body: written.body,
            ..Self::at(&written.path)?
        })
    }

    /// The step's own method, headers and body go over those of `base`, which come from the flags.
    pub(super) fn request(&self, base: &Request, is_lab: bool) -> Request {
        let mut request = base.clone();
        let (path, query) = self.path_and_query();
        request.url.set_path(path);
        // In the lab a page keeps the query that asks for the case's size.
        if query.is_some() || !is_lab {
            request.url.set_query(query);
        }
        let is_replaced = |header: &Header| self.headers.iter().any(|own| own.is(&header.name));
        request.headers.retain(|header| !is_replaced(header));
        request.headers.extend(self.headers.iter().cloned());
        if let Some(body) = &self.body {
            request.body = Body::Bytes(body.as_bytes().into());
            request.method = "POST".to_owned();
        }
        if let Some(method) = &self.method {
            request.method.clone_from(method);
        }
        request
    }

    fn path_and_query(&self) -> (&str, Option<&str>) {
        match self.path.split_once('?') {
            Some((path, query)) => (path, Some(query)),
            None => (&self.path, None),
        }
    }

    /// Without the query's values.
    pub fn shown(&self) -> String {
        match self.path_and_query() {
            (path, Some(query)) => format!("{path}?{}", target::redact_query(query, None)),
            (path, None) => path.to_owned(),
        }
    }
}
