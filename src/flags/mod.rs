//! Groups of flags that several commands share.

mod cases;
mod credentials;
mod emulation;
mod endpoint;
pub mod energy;
mod files;
mod gate;
mod journey;
mod output;
pub mod peer;
mod request;
mod results;
mod resume;
mod sampling;
mod target;

pub use cases::CaseFlags;
pub use credentials::{CredentialFlags, IdentityFlags};
pub use emulation::link_of_round_trip;
pub use endpoint::parse_option;
pub use files::FileFlags;
pub use gate::GateFlags;
use journey::JourneyFlags;
pub use output::{OutputFlags, ReportPaths, STDOUT};
pub use request::{RequestFlags, parse_headers};
pub use results::{ReportFlags, ResultFlags};
pub use resume::ResumeFlags;
pub use sampling::{SamplingFlags, parse_positive_duration};
pub use target::{TargetFlags, check_place, lab_choice, parse_urls, token_for};
