//! Groups of flags that several commands share.

mod credentials;
pub mod energy;
mod files;
mod gate;
mod journey;
mod lab;
pub mod link;
mod output;
pub mod peer;
mod request;
mod resume;
mod sampling;
mod target;
mod tls;

pub use credentials::{CredentialFlags, IdentityFlags};
pub use files::FileFlags;
pub use gate::{GateFlags, STDOUT};
use journey::JourneyFlags;
pub use lab::{LabFlags, parse_chain_size};
pub use output::{OutputFlags, ReportPaths};
pub use request::RequestFlags;
pub use resume::ResumeFlags;
pub use sampling::{SamplingFlags, parse_positive_duration};
pub use target::{TargetFlags, lab_choice};
pub use tls::{TlsFlags, parse_option};
