//! Black-box tests of the command line that need no outside program. All traffic is on loopback.

mod peer;
mod summary;

mod bad_peers;
mod baselines;
mod bytes;
mod chains;
mod dialogues;
mod http;
mod journeys;
mod lab;
mod libraries;
mod library_paths;
mod passphrase;
mod pasted;
mod redirects;
mod remote_lab;
mod replies;
mod resumption;
mod schema;
mod serve;
mod services;
#[cfg(target_os = "linux")]
mod signals;
mod small_devices;
mod targets;
mod tickets;
mod tls;
mod uploads;
mod usage;
