//! Generated traffic, and the result files and captures that hold it.

use etherparse::PacketBuilder;
use fastrand::Rng;
use serde_json::{Value, json};

use super::models::Model;
use crate::support::Folder;

#[derive(Clone, Copy, Debug)]
pub struct Burst {
    pub from_ms: u32,
    pub to_ms: u32,
    /// Sent and received.
    pub bytes: [u32; 2],
}

pub fn packet(at_ms: u32, bytes: [u32; 2]) -> Burst {
    Burst {
        from_ms: at_ms,
        to_ms: at_ms,
        bytes,
    }
}

/// Half of them end near the end of one of the model's timers, where a model is likeliest to break.
pub fn silence_ms(rng: &mut Rng, model: &Model) -> u32 {
    let radio = &model.radios[rng.usize(..model.radios.len())];
    let stages = radio.tail.iter().take(rng.usize(..=radio.tail.len()));
    let timer_ms = stages.map(|stage| stage.ms).reduce(|a, b| a + b);
    match rng.u8(..6) {
        0 | 1 => rng.u32(2..400),
        2 => rng.u32(2..16_000),
        _ => (timer_ms.unwrap_or(radio.hold_ms) + rng.u32(..400)).max(152) - 150,
    }
}

/// In order of their starts. A burst may begin before the last has ended.
pub fn generate(rng: &mut Rng, model: &Model) -> Vec<Burst> {
    let mut now_ms = 1000;
    let bursts = (0..rng.u8(1..5)).map(|_| {
        let burst = Burst {
            from_ms: now_ms,
            to_ms: now_ms + rng.u32(..2) * rng.u32(..300),
            bytes: [rng.u32(..20_000), rng.u32(..20_000)],
        };
        now_ms = match rng.u8(..8) {
            0 => rng.u32(burst.from_ms..=burst.to_ms),
            _ => burst.to_ms + silence_ms(rng, model),
        };
        burst
    });
    bursts.collect()
}

pub fn end_ms(traffic: &[Burst]) -> u32 {
    traffic.iter().map(|burst| burst.to_ms).max().unwrap()
}

/// Puts `more_ms` into the traffic just after `at_ms`. Whatever goes on then lasts that much longer.
pub fn stretched(traffic: &[Burst], at_ms: u32, more_ms: u32) -> Vec<Burst> {
    let later = |ms| if ms > at_ms { ms + more_ms } else { ms };
    let moved = |burst: &Burst| Burst {
        from_ms: later(burst.from_ms),
        to_ms: later(burst.to_ms),
        ..*burst
    };
    traffic.iter().map(moved).collect()
}

/// Writes result files whose samples are made up, under the header of a real run.
pub struct Results {
    pub folder: Folder,
    pub header: Value,
}

impl Results {
    pub fn new() -> Self {
        let folder = Folder::new();
        let real = folder.path("real.jsonl");
        crate::energy::json(&format!(
            "run --tls 1.3 --connection full -n 1 --warmup 0 -o {real}"
        ));
        let text = std::fs::read_to_string(real).unwrap();
        let header = serde_json::from_str(text.lines().next().unwrap()).unwrap();
        Self { folder, header }
    }

    /// With a case of one sample for each transaction.
    pub fn save(&self, transactions: &[Vec<Burst>]) -> String {
        let (mut header, mut lines) = (self.header.clone(), String::new());
        let cases = transactions.iter().enumerate().map(|(id, traffic)| {
            let seconds = |ms: u32| f64::from(ms) / 1e3;
            let activity = Vec::from_iter(traffic.iter().map(|burst| {
                json!({
                    "start_s": seconds(burst.from_ms), "end_s": seconds(burst.to_ms),
                    "sent_bytes": burst.bytes[0], "received_bytes": burst.bytes[1],
                })
            }));
            let metrics = json!({"total_s": seconds(end_ms(traffic)), "client_cpu_s": 0.004});
            let sample = json!({"case": id, "block": 0, "stage": "counted", "started_unix_s": 1.0,
                "metrics": metrics, "activity": activity});
            lines += &format!("{}\n", json!({ "sample": sample }));
            let mut case = self.header["plan"]["cases"][0].clone();
            (case["id"], case["name"]) = (id.into(), format!("case {id}").into());
            case
        });
        header["plan"]["cases"] = cases.collect();
        let end = json!({"end": {"elapsed_s": 1.0}});
        (self.folder).write("made.jsonl", format!("{header}\n{lines}{end}\n"))
    }
}

/// One TCP connection, with a packet at the start of each burst, and of its larger count of bytes.
/// The first two open the connection, and must be of 40 B. The one at `datagram` goes by UDP.
pub fn pcap(packets: &[Burst], datagram: Option<usize>) -> Vec<u8> {
    const RAW_IP: u32 = 101;
    let head = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, RAW_IP];
    let mut file = Vec::from_iter(head.into_iter().flat_map(u32::to_le_bytes));
    let ends = [([192, 0, 2, 1], 50_000), ([192, 0, 2, 2], 80)];
    let mut next = [0, 0];
    for (at, packet) in packets.iter().enumerate() {
        let from = usize::from(packet.bytes[1] > packet.bytes[0]);
        let (source, target) = (ends[from], ends[1 - from]);
        let length = packet.bytes[from];
        let (seconds, ms) = (1_700_000_000 + packet.from_ms / 1000, packet.from_ms % 1000);
        file.extend(
            [seconds, ms * 1000, length, length]
                .into_iter()
                .flat_map(u32::to_le_bytes),
        );
        let ip = PacketBuilder::ipv4(source.0, target.0, 64);
        let payload = |headers| vec![b'x'; length as usize - headers];
        if datagram == Some(at) {
            let udp = ip.udp(source.1, target.1);
            udp.write(&mut file, &payload(28)).unwrap();
            continue;
        }
        let mut tcp = ip.tcp(source.1, target.1, next[from], 65_535);
        tcp = if at < 2 { tcp.syn() } else { tcp };
        tcp = if at > 0 { tcp.ack(next[1 - from]) } else { tcp };
        tcp.write(&mut file, &payload(40)).unwrap();
        next[from] += length - 40 + u32::from(at < 2);
    }
    file
}
