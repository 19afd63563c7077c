//! Which network interfaces lie on top of others, as the kernel lists them (rtnetlink(7)).

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::thread;

use netlink_packet_core::{
    NLM_F_DUMP, NLM_F_REQUEST, NLMSG_DONE, NLMSG_ERROR, NetlinkBuffer, NetlinkHeader,
    NetlinkMessage, NetlinkPayload, NlasIterator,
};
use netlink_packet_route::RouteNetlinkMessage;
use netlink_packet_route::link::LinkMessage;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketType};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// The size of `ifinfomsg`, which comes before an interface's attributes.
const HEADER_BYTES: usize = 16;
const IFLA_IFNAME: u16 = 3;
const IFLA_LINKINFO: u16 = 18;
const IFLA_LINK_NETNSID: u16 = 37;
const IFLA_INFO_KIND: u16 = 1;
const PART_BYTES: usize = 64 * 1024;

/// Their names, in the namespace of `pid`. None if we may not look into it.
pub fn stacked(pid: u32) -> Option<HashSet<String>> {
    let socket = socket_beside(pid)?;
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    let request = RouteNetlinkMessage::GetLink(LinkMessage::default());
    let mut request = NetlinkMessage::new(header, NetlinkPayload::InnerMessage(request));
    request.finalize();
    let mut bytes = vec![0; PART_BYTES];
    request.serialize(&mut bytes[..request.buffer_len()]);
    net::send(&socket, &bytes[..request.buffer_len()], SendFlags::empty()).ok()?;
    let mut names = HashSet::new();
    loop {
        let (length, _) = net::recv(&socket, &mut bytes[..], RecvFlags::empty()).ok()?;
        if read_part(&bytes[..length], &mut names)? {
            return Some(names);
        }
    }
}

/// Adds the stacked interfaces of one datagram, and tells whether it was the last. None on an error.
pub fn read_part(mut rest: &[u8], names: &mut HashSet<String>) -> Option<bool> {
    while !rest.is_empty() {
        let message = NetlinkBuffer::new_checked(rest).ok()?;
        match message.message_type() {
            NLMSG_DONE => return Some(true),
            NLMSG_ERROR => return None,
            _ => names.extend(name_if_stacked(message.payload().get(HEADER_BYTES..)?)),
        }
        let length = (message.length() as usize).next_multiple_of(4);
        rest = rest.get(length..).unwrap_or_default();
    }
    Some(false)
}

/// Bytes enter or leave a namespace by hardware, which has no kind, by a program's TUN or TAP device,
/// or by an interface whose other end is in another namespace.
fn name_if_stacked(attributes: &[u8]) -> Option<String> {
    // A whole message is not decoded, since a newer kernel's attributes could make that fail.
    let find = |attributes: &[u8], kind| {
        let mut all = NlasIterator::new(attributes).map_while(Result::ok);
        Some(all.find(|found| found.kind() == kind)?.value().to_vec())
    };
    let text = |bytes: Vec<u8>| {
        String::from_utf8_lossy(&bytes)
            .trim_end_matches('\0')
            .to_owned()
    };
    let kind = text(find(&find(attributes, IFLA_LINKINFO)?, IFLA_INFO_KIND)?);
    let is_stacked = kind != "tun" && find(attributes, IFLA_LINK_NETNSID).is_none();
    find(attributes, IFLA_IFNAME)
        .filter(|_| is_stacked)
        .map(text)
}

fn socket_beside(pid: u32) -> Option<OwnedFd> {
    let open = || net::socket(AddressFamily::NETLINK, SocketType::RAW, None).ok();
    // Each namespace has a file of its own here, and unlike ns/net any user may look at it.
    let identity =
        |process: &str| Some(fs::metadata(format!("/proc/{process}/net/dev")).ok()?.ino());
    if identity(&pid.to_string())? == identity("thread-self")? {
        return open();
    }
    let namespace = File::open(format!("/proc/{pid}/ns/net")).ok()?;
    let enter = move || {
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).ok()?;
        open()
    };
    thread::Builder::new().spawn(enter).ok()?.join().ok()?
}
