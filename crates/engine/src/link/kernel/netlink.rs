//! Devices, addresses and routes of the namespace in which the socket was opened.

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;

use anyhow::{Context, Result};
use netlink_packet_core::{
    NLM_F_ACK, NLM_F_CREATE, NLM_F_REPLACE, NLM_F_REQUEST, NetlinkHeader, NetlinkMessage,
    NetlinkPayload,
};
use netlink_packet_route::address::{AddressAttribute, AddressHeaderFlags, AddressMessage};
use netlink_packet_route::link::{
    InfoData, InfoKind, InfoVeth, LinkAttribute, LinkFlags, LinkInfo, LinkMessage,
};
use netlink_packet_route::route::{
    RouteAddress, RouteAttribute, RouteHeader, RouteMessage, RouteMetric, RouteProtocol,
    RouteScope, RouteType,
};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use rustix::net::{self, RecvFlags, SendFlags, SocketType};
use tlscost_model::settings::link::LinkSettings;

/// Both ends have this address. Without ARP a device sends to its own address, so frames need no
/// rewriting, and no look-up adds a round trip.
const MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];

pub struct Netlink(OwnedFd);

impl Netlink {
    pub fn open() -> io::Result<Self> {
        Ok(Self(net::socket(
            net::AddressFamily::NETLINK,
            SocketType::RAW,
            None,
        )?))
    }

    pub fn add_veth(&self, name: &str, peer_name: &str, mtu: u32) -> Result<()> {
        let device = |name: &str| {
            let mut message = LinkMessage::default();
            message.header.flags = LinkFlags::Noarp;
            message.header.change_mask = LinkFlags::Noarp;
            message.attributes = vec![
                LinkAttribute::IfName(name.to_owned()),
                LinkAttribute::Mtu(mtu),
            ];
            message
        };
        let mut message = device(name);
        message.attributes.extend([
            LinkAttribute::Address(MAC.to_vec()),
            LinkAttribute::LinkInfo(vec![
                LinkInfo::Kind(InfoKind::Veth),
                LinkInfo::Data(InfoData::Veth(InfoVeth::Peer(device(peer_name)))),
            ]),
        ]);
        self.request(RouteNetlinkMessage::NewLink(message), NLM_F_CREATE)
    }

    pub fn raise(&self, device: u32) -> Result<()> {
        let mut message = LinkMessage::default();
        message.header.index = device;
        message.header.flags = LinkFlags::Up;
        message.header.change_mask = LinkFlags::Up;
        self.request(RouteNetlinkMessage::SetLink(message), 0)
            .context("cannot bring a device up")
    }

    pub fn add_address(&self, device: u32, address: IpAddr) -> Result<()> {
        let mut message = AddressMessage::default();
        (message.header.family, message.header.prefix_len) = family_and_bits(address);
        // An IPv6 address is of no use until it has been checked for duplicates.
        message.header.flags = AddressHeaderFlags::Nodad;
        message.header.index = device;
        message.attributes = vec![AddressAttribute::Local(address)];
        self.request(RouteNetlinkMessage::NewAddress(message), NLM_F_CREATE)
            .context("cannot add an address")
    }

    /// TCP takes its initial window, MTU and congestion control from the route.
    pub fn set_route(
        &self,
        device: u32,
        from: IpAddr,
        to: IpAddr,
        link: &LinkSettings,
    ) -> Result<()> {
        let metrics = [
            link.mtu.map(RouteMetric::Mtu),
            link.initcwnd.map(RouteMetric::InitCwnd),
            link.congestion.clone().map(RouteMetric::CcAlgo),
        ];
        let mut message = RouteMessage::default();
        let header = &mut message.header;
        (header.address_family, header.destination_prefix_length) = family_and_bits(to);
        message.header.table = RouteHeader::RT_TABLE_MAIN;
        message.header.protocol = RouteProtocol::Static;
        message.header.scope = RouteScope::Link;
        message.header.kind = RouteType::Unicast;
        message.attributes = vec![
            RouteAttribute::Destination(RouteAddress::from(to)),
            RouteAttribute::PrefSource(RouteAddress::from(from)),
            RouteAttribute::Oif(device),
            RouteAttribute::Metrics(metrics.into_iter().flatten().collect()),
        ];
        let added = self.request(
            RouteNetlinkMessage::NewRoute(message),
            NLM_F_CREATE | NLM_F_REPLACE,
        );
        added.with_context(|| {
            format!(
                "the kernel refused a route with --congestion {}; the sysctl \
                 net.ipv4.tcp_available_congestion_control lists what it has",
                link.congestion.as_deref().unwrap_or_default()
            )
        })
    }

    fn request(&self, message: RouteNetlinkMessage, flags: u16) -> Result<()> {
        let mut header = NetlinkHeader::default();
        header.flags = NLM_F_REQUEST | NLM_F_ACK | flags;
        let mut message = NetlinkMessage::new(header, NetlinkPayload::InnerMessage(message));
        message.finalize();
        let mut bytes = vec![0; message.buffer_len()];
        message.serialize(&mut bytes);
        net::send(&self.0, &bytes, SendFlags::empty())?;
        let mut answer = [0; 4096];
        let (length, _) = net::recv(&self.0, &mut answer, RecvFlags::empty())?;
        match NetlinkMessage::<RouteNetlinkMessage>::deserialize(&answer[..length])?.payload {
            NetlinkPayload::Error(error) if error.code.is_some() => Err(error.to_io().into()),
            _ => Ok(()),
        }
    }
}

fn family_and_bits(address: IpAddr) -> (AddressFamily, u8) {
    match address {
        IpAddr::V4(_) => (AddressFamily::Inet, 32),
        IpAddr::V6(_) => (AddressFamily::Inet6, 128),
    }
}
