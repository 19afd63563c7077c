//! Puts IP packets into the frames of each link and tunnel.

use etherparse::{IpNumber, Ipv4Header, PacketBuilder};

use super::packets::Packet;

pub const ETHERNET: u32 = 1;
pub const RAW_IP: u32 = 101;
pub const WIFI: u32 = 105;
pub const RADIOTAP: u32 = 127;
/// Bits of an 802.11 header's second byte.
pub const TO_ACCESS_POINT: u8 = 0x01;
pub const RETRY: u8 = 0x08;
pub const PROTECTED: u8 = 0x40;

pub type Framing = fn(&[u8]) -> Vec<u8>;

/// Joins strings of bytes, whatever their types.
macro_rules! bytes {
    ($($part:expr),*) => {[$(&$part[..]),*].concat()};
}

pub fn framed(packets: &[Packet], framing: impl Fn(&[u8]) -> Vec<u8>) -> Vec<Packet> {
    let frame = |packet: &Packet| Packet {
        ip: framing(&packet.ip),
        ..*packet
    };
    packets.iter().map(frame).collect()
}

/// Each with its name and link type.
pub const LINKS: &[(&str, u32, Framing)] = &[
    ("BSD loopback", 0, |ip| {
        bytes![[either(ip, 2, 24), 0, 0, 0], ip]
    }),
    ("Ethernet", ETHERNET, ethernet),
    ("two VLAN tags", ETHERNET, |ip| {
        bytes![[2; 12], [0x88, 0xa8, 0, 1, 0x81, 0, 0, 2], kind(ip), ip]
    }),
    ("802.3", ETHERNET, |ip| {
        bytes![[2; 12], be16(ip.len() + 8), snap(ip)]
    }),
    ("backbone bridge", ETHERNET, |ip| {
        bytes![[2; 12], [0x88, 0xe7, 0, 0, 0, 1], ethernet(ip)]
    }),
    ("MPLS", ETHERNET, |ip| {
        bytes![[2; 12], [0x88, 0x47, 0, 2, 0, 9], LAST_LABEL, ip]
    }),
    ("pseudowire", ETHERNET, |ip| {
        bytes![[2; 12], [0x88, 0x47], LAST_LABEL, [0; 4], ethernet(ip)]
    }),
    ("PPPoE", ETHERNET, |ip| {
        bytes![[2; 12], [0x88, 0x64], pppoe(ip)]
    }),
    ("PPPoE with padding in the IP length", ETHERNET, |ip| {
        let (mut frame, at) = (
            bytes![[2; 12], [0x88, 0x64], pppoe(ip), [0; 6]],
            22 + either(ip, 2, 4),
        );
        frame[at..at + 2].copy_from_slice(&be16(ip.len() + 6 - either(ip, 0, 40)));
        frame
    }),
    ("bare PPPoE", 51, pppoe),
    ("PPP", 9, |ip| bytes![[0xff, 3], ppp(ip)]),
    ("PPP with direction", 204, |ip| {
        bytes![[1, 0xff, 3], ppp(ip)]
    }),
    ("Cisco HDLC", 104, |ip| bytes![[0x0f, 0], kind(ip), ip]),
    ("Linux cooked", 113, |ip| cooked(0, ip)),
    ("Linux cooked v2", 276, |ip| cooked_v2(2, ip)),
    ("pflog", 117, |ip| {
        bytes![[61, either(ip, 2, 24)], [0; 62], ip]
    }),
    ("NFLOG", 239, |ip| nflog(1, u16::to_le_bytes, ip)),
    ("big-endian NFLOG", 239, |ip| nflog(1, u16::to_be_bytes, ip)),
    ("PKTAP", 258, |ip| pktap(1, &ethernet(ip))),
    ("PKTAP of a tunnel interface", 258, |ip| {
        pktap(0, &bytes![[either(ip, 2, 30), 0, 0, 0], ip])
    }),
    ("PKTAP as macOS numbers it", 149, |ip| {
        pktap(1, &ethernet(ip))
    }),
    ("802.11", WIFI, |ip| {
        bytes![[0x08, TO_ACCESS_POINT], [0; 22], snap(ip)]
    }),
    ("802.11 with QoS", WIFI, |ip| wifi(0, ip)),
    ("802.11 with four addresses", WIFI, |ip| {
        bytes![[0x88, 0x03], [0; 30], snap(ip)]
    }),
    ("802.11 with HT control", WIFI, |ip| {
        bytes![[0x88, 0x81], [0; 28], snap(ip)]
    }),
    ("802.11 mesh", WIFI, |ip| {
        bytes![[0x88, 0x03], [0; 28], [0, 1, 0, 9, 1, 0, 0, 0], snap(ip)]
    }),
    ("A-MSDU", WIFI, |ip| aggregate(&[ip])),
    ("radiotap with a checksum", RADIOTAP, |ip| {
        bytes![radiotap(0x10), wifi(0, ip), [7; 4]]
    }),
    ("radiotap with padding", RADIOTAP, |ip| {
        bytes![radiotap(0x20), [0x88, 1], [0; 26], snap(ip)]
    }),
    ("Prism", 119, |ip| {
        bytes![[0x44, 0, 0, 0, 144, 0, 0, 0], [0; 136], wifi(0, ip)]
    }),
    ("AVS", 163, |ip| {
        bytes![[0x80, 0x21, 0x10, 1, 0, 0, 0, 64], [0; 56], wifi(0, ip)]
    }),
    ("PPI", 192, |ip| {
        bytes![
            [0, 0, 32, 0, 105, 0, 0, 0, 2, 0, 20, 0],
            [0; 20],
            wifi(0, ip)
        ]
    }),
    ("PPI of Ethernet", 192, |ip| {
        bytes![[0, 0, 8, 0, 1, 0, 0, 0], ethernet(ip)]
    }),
    ("IP in IP", RAW_IP, |ip| outer(either(ip, 4, 41), ip)),
    ("IP in IP, with the length left to the card", RAW_IP, |ip| {
        bytes![[0x45, 0, 0, 0], outer(either(ip, 4, 41), ip)[4..]]
    }),
    ("EtherIP", RAW_IP, |ip| {
        outer(97, &bytes![[0x30, 0], ethernet(ip)])
    }),
    ("GRE", RAW_IP, |ip| {
        outer(47, &bytes![[0x20, 0], kind(ip), [1; 4], ip])
    }),
    ("PPTP", RAW_IP, |ip| {
        outer(
            47,
            &bytes![
                [0x30, 0x81, 0x88, 0x0b],
                be16(ip.len() + 2),
                [1; 10],
                ppp(ip)
            ],
        )
    }),
    ("ERSPAN I", RAW_IP, |ip| {
        outer(47, &bytes![[0, 0, 0x88, 0xbe], ethernet(ip)])
    }),
    ("ERSPAN II", RAW_IP, |ip| {
        outer(
            47,
            &bytes![[0x10, 0, 0x88, 0xbe], [0; 4], [0x10], [0; 7], ethernet(ip)],
        )
    }),
    ("ERSPAN III", RAW_IP, |ip| erspan3([0, 0], &ethernet(ip))),
    ("ERSPAN III with a subheader", RAW_IP, |ip| {
        erspan3([0, 1], &bytes![[0x0c], [0; 7], ethernet(ip)])
    }),
    ("ERSPAN III of IP", RAW_IP, |ip| erspan3([0x08, 0], ip)),
    ("VXLAN", RAW_IP, vxlan),
    ("VXLAN-GPE", RAW_IP, |ip| {
        udp(
            4790,
            &bytes![[0x0c, 0, 0, either(ip, 1, 2), 0, 0, 1, 0], ip],
        )
    }),
    ("Geneve", RAW_IP, |ip| {
        udp(6081, &bytes![[0, 0, 0x65, 0x58, 0, 0, 1, 0], ethernet(ip)])
    }),
    ("GTP", RAW_IP, |ip| {
        udp(2152, &bytes![[0x30, 0xff], be16(ip.len()), [1; 4], ip])
    }),
    ("L2TP", RAW_IP, |ip| {
        udp(1701, &bytes![[0, 2, 0, 1, 0, 1, 0xff, 3], ppp(ip)])
    }),
    ("MPLS in UDP", RAW_IP, |ip| {
        udp(6635, &bytes![LAST_LABEL, ip])
    }),
    ("TZSP", RAW_IP, |ip| {
        udp(37_008, &bytes![[1, 0, 0, 1, 0, 10, 1, 7, 1], ethernet(ip)])
    }),
];

const LAST_LABEL: [u8; 4] = [0, 2, 1, 9];

pub fn ethernet(ip: &[u8]) -> Vec<u8> {
    bytes![[2; 12], kind(ip), ip]
}

pub fn cooked(packet_type: u8, ip: &[u8]) -> Vec<u8> {
    bytes![[0, packet_type, 0, 1, 0, 6], [2; 8], kind(ip), ip]
}

pub fn cooked_v2(interface: u8, ip: &[u8]) -> Vec<u8> {
    bytes![kind(ip), [0, 0, 0, 0, 0, interface, 0, 1, 0, 6], [2; 8], ip]
}

pub fn nflog(hook: u8, number: fn(u16) -> [u8; 2], ip: &[u8]) -> Vec<u8> {
    let head = bytes![
        [either(ip, 2, 10), 0, 0, 0],
        number(8),
        number(1),
        kind(ip),
        [hook, 0]
    ];
    let prefix = bytes![number(5), number(10), [0; 4]];
    padded(bytes![
        head,
        prefix,
        number(ip.len() as u16 + 4),
        number(9),
        ip
    ])
}

/// A data frame with QoS.
pub fn wifi(flags: u8, ip: &[u8]) -> Vec<u8> {
    bytes![[0x88, TO_ACCESS_POINT | flags], [0; 24], snap(ip)]
}

pub fn aggregate(packets: &[&[u8]]) -> Vec<u8> {
    let subframes = packets.iter().fold(Vec::new(), |before, ip| {
        bytes![padded(before), [2; 12], be16(ip.len() + 8), snap(ip)]
    });
    bytes![[0x88, TO_ACCESS_POINT], [0; 22], [0x80, 0], subframes]
}

/// With a second word of presence bits, and a timer before the flags.
pub fn radiotap(flags: u8) -> Vec<u8> {
    bytes![[0, 0, 25, 0, 3, 0, 0, 0x80], [0; 8], [0xff; 8], [flags]]
}

pub fn vxlan(ip: &[u8]) -> Vec<u8> {
    udp(4789, &bytes![[8, 0, 0, 0, 0, 0, 1, 0], ethernet(ip)])
}

pub fn udp(port: u16, payload: &[u8]) -> Vec<u8> {
    let mut packet = Vec::new();
    // tshark would take a second tunnel from the same port for more of the first.
    let builder = PacketBuilder::ipv6([7; 16], [8; 16], 64).udp(50_000 + port % 1000, port);
    builder.write(&mut packet, payload).unwrap();
    packet
}

/// The first for an IPv4 packet, and the second for IPv6.
pub fn either<T>(ip: &[u8], version4: T, version6: T) -> T {
    if ip[0] >> 4 == 4 { version4 } else { version6 }
}

pub fn be16(number: usize) -> [u8; 2] {
    (number as u16).to_be_bytes()
}

fn kind(ip: &[u8]) -> [u8; 2] {
    either(ip, [8, 0], [0x86, 0xdd])
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn snap(ip: &[u8]) -> Vec<u8> {
    bytes![[0xaa, 0xaa, 3, 0, 0, 0], kind(ip), ip]
}

fn ppp(ip: &[u8]) -> Vec<u8> {
    bytes![[0, either(ip, 0x21, 0x57)], ip]
}

fn pppoe(ip: &[u8]) -> Vec<u8> {
    bytes![[0x11, 0, 0, 1], be16(ip.len() + 2), ppp(ip)]
}

fn pktap(link_type: u8, frame: &[u8]) -> Vec<u8> {
    bytes![[108, 0, 0, 0, 1, 0, 0, 0, link_type], [0; 99], frame]
}

fn erspan3(flags: [u8; 2], rest: &[u8]) -> Vec<u8> {
    outer(
        47,
        &bytes![[0x10, 0, 0x22, 0xeb], [0; 4], [0x20], [0; 9], flags, rest],
    )
}

fn outer(protocol: u8, payload: &[u8]) -> Vec<u8> {
    let header = Ipv4Header::new(payload.len() as u16, 64, IpNumber(protocol), [7; 4], [8; 4]);
    bytes![header.unwrap().to_bytes(), payload]
}
