//! The process that makes the namespaces, and sockets inside them.
//!
//! Each end has a veth pair of its own. The kernel uses one device of the pair; the other has
//! no address, and the parent reads and writes whole frames on it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use rustix::net::{AddressFamily, SocketFlags, SocketType, netdevice, socket_with};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};
use tlscost_model::settings::link::LinkSettings;
use tlscost_model::trace::Side;

use super::netlink::Netlink;
use super::parent::{self, BATCH, Request};
use super::{largest_mtu, tap};
use crate::link::{SocketKind, address};

const DEVICE: &str = "link0";
const TAP_DEVICE: &str = "tap0";
const ETHTOOL_STXCSUM: u32 = 0x17;

/// A sample must not depend on the ones before it, or on how the host is tuned.
const NEEDED_SYSCTLS: [(&str, &str); 3] = [
    ("ipv4/tcp_no_metrics_save", "1"),
    ("ipv4/tcp_slow_start_after_idle", "1"),
    ("ipv4/conf/all/route_localnet", "1"),
];
/// Room for long fat links and for load. Older kernels lack some of these in a namespace.
const WANTED_SYSCTLS: [(&str, &str); 5] = [
    ("ipv4/tcp_rmem", "4096 1048576 33554432"),
    ("ipv4/tcp_wmem", "4096 262144 16777216"),
    ("ipv4/tcp_tw_reuse", "1"),
    ("ipv4/ip_local_port_range", "10000 65000"),
    ("ipv6/conf/default/disable_ipv6", "1"),
];

struct End {
    namespace: OwnedFd,
    netlink: Netlink,
    device: u32,
}

/// Answers on the standard input until that closes.
pub fn serve_parent() -> Result<()> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut ends, mut links) = (Vec::new(), Vec::new());
    for line in BufReader::new(&channel).lines() {
        let outcome = match serde_json::from_str(&line?)? {
            Request::Build(wanted) => {
                links = wanted;
                build(&links, &mut ends)
            }
            Request::NearSockets(kind) => sockets(ends.first(), kind, BATCH),
            Request::FarSocket(kind) => sockets(ends.get(1), kind, 1),
            Request::RedirectLocalhost(number) => {
                let (near, link) = ends
                    .first()
                    .zip(links.get(number))
                    .context("no such link")?;
                let source = address(Side::Client, number, false);
                let routed =
                    near.netlink
                        .set_route(near.device, source, Ipv4Addr::LOCALHOST.into(), link);
                routed.map(|()| Vec::new())
            }
        };
        parent::answer(&channel, outcome)?;
    }
    Ok(())
}

fn build(links: &[LinkSettings], ends: &mut Vec<End>) -> Result<Vec<OwnedFd>> {
    let user = match unshare(UnshareFlags::NEWNET) {
        Ok(()) => None,
        Err(_) => Some(enter_user_namespace()?),
    };
    let mut handed = Vec::new();
    for side in [Side::Client, Side::Server] {
        unshare(UnshareFlags::NEWNET).context("cannot make a network namespace")?;
        let (end, tap) = set_up_end(side, links)?;
        ends.push(end);
        handed.push(tap);
    }
    for end in ends {
        handed.push(end.namespace.try_clone()?);
    }
    handed.extend(user);
    Ok(handed)
}

/// Gives an ordinary user the capabilities to set up a network, and only that network.
fn enter_user_namespace() -> Result<OwnedFd> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(UnshareFlags::NEWUSER).context("cannot make a user namespace")?;
    let maps = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ];
    for (name, text) in maps {
        fs::write(format!("/proc/self/{name}"), text)
            .with_context(|| format!("cannot write the user namespace's {name}"))?;
    }
    Ok(File::open("/proc/self/ns/user")?.into())
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the table of file descriptors is unsafe, and no caller asks for that.
    Ok(unsafe { unshare_unsafe(flags) }?)
}

/// Sets up the namespace that this process has just entered, and opens its tap.
fn set_up_end(side: Side, links: &[LinkSettings]) -> Result<(End, OwnedFd)> {
    let set = |name: &str, value: &str| fs::write(format!("/proc/sys/net/{name}"), value);
    for (name, value) in NEEDED_SYSCTLS {
        set(name, value).with_context(|| format!("cannot set net/{name} in the namespace"))?;
    }
    for (name, value) in WANTED_SYSCTLS {
        let _ = set(name, value);
    }
    let netlink = Netlink::open()?;
    netlink
        .add_veth(DEVICE, TAP_DEVICE, largest_mtu(links))
        .context("cannot make a veth pair")?;
    if links.iter().any(LinkSettings::is_ipv6) {
        set(&format!("ipv6/conf/{DEVICE}/disable_ipv6"), "0").context("this kernel has no IPv6")?;
    }
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None)?;
    let index = |name| netdevice::name_to_index(&socket, name);
    let (device, tap_device) = (index(DEVICE)?, index(TAP_DEVICE)?);
    compute_checksums(&socket).context("cannot turn checksum offload off")?;
    netlink.raise(tap_device)?;
    netlink.raise(device)?;
    // At the near end 127.0.0.1 is left free, to lead over a link.
    if side == Side::Server {
        netlink.raise(index("lo")?)?;
    }
    for (number, link) in links.iter().enumerate() {
        let [own, other] = [side, side.other()].map(|end| address(end, number, link.is_ipv6()));
        netlink.add_address(device, own)?;
        netlink.set_route(device, own, other, link)?;
    }
    let tap = tap::open(tap_device).context("cannot open a packet socket")?;
    let namespace = File::open("/proc/self/ns/net")?.into();
    Ok((
        End {
            namespace,
            netlink,
            device,
        },
        tap,
    ))
}

/// With offload, frames would reach the tap unsummed, and up to 64 KB long.
fn compute_checksums(socket: &OwnedFd) -> io::Result<()> {
    let mut command = [ETHTOOL_STXCSUM, 0];
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (place, byte) in request.ifr_name.iter_mut().zip(DEVICE.bytes()) {
        *place = byte as libc::c_char;
    }
    request.ifr_ifru.ifru_data = command.as_mut_ptr().cast();
    // SAFETY: `command` has the layout of `struct ethtool_value`, and both outlive the call.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &mut request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn sockets(end: Option<&End>, kind: SocketKind, count: usize) -> Result<Vec<OwnedFd>> {
    move_into_link_name_space(end.context("no link is built")?.namespace.as_fd(), None)?;
    let family = match kind.is_ipv6 {
        true => AddressFamily::INET6,
        false => AddressFamily::INET,
    };
    let kind = match kind.is_udp {
        true => SocketType::DGRAM,
        false => SocketType::STREAM,
    };
    (0..count)
        .map(|_| Ok(socket_with(family, kind, SocketFlags::NONBLOCK, None)?))
        .collect()
}
