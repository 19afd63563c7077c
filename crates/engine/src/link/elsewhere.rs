//! Stands in for `kernel` on systems without network namespaces.

use std::collections::HashSet;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, bail};
use tlscost_model::settings::link::LinkSettings;

use super::fidelity::Fidelity;
use super::pcap::Pcap;
use super::relay::Entrance;
use super::{Packet, SocketKind, Watch};

const REASON: &str = "only Linux has network namespaces; a Linux virtual machine will do";

/// It can never be made.
pub enum Network {}

pub fn check_namespaces() -> Result<()> {
    bail!(REASON)
}

pub fn serve_parent() -> Result<()> {
    bail!(REASON)
}

pub fn ask_to_wake_promptly() {}

impl Network {
    pub fn start(
        _: &[LinkSettings],
        _: HashSet<SocketKind>,
        _: u64,
        _: Option<Pcap>,
        _: Arc<Mutex<Fidelity>>,
    ) -> Result<Self> {
        bail!(REASON)
    }

    pub fn enter_far_end(&self, _: &mut Command) {}

    pub fn enter_near_end(&self, _: usize, _: &mut Command) -> Result<()> {
        match *self {}
    }

    pub fn listen(&self, _: usize, _: SocketKind) -> Result<Entrance> {
        match *self {}
    }

    pub fn begin(&self, _: Watch) -> Result<()> {
        match *self {}
    }

    pub fn finish(&self, _: Instant, _: Instant) -> Result<Option<Vec<Packet>>> {
        match *self {}
    }

    pub fn flush(&self) -> Result<()> {
        match *self {}
    }
}
