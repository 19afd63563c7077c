//! Where packets were captured: their kind of link, and the clock that stamped them.

use pcap_parser::{InterfaceDescriptionBlock, OptionCode};

use crate::moment::Nanos;

pub const NANOS_PER_SECOND: i128 = 1_000_000_000;

pub struct Interface {
    pub link_type: u16,
    pub ticks_per_second: i128,
    pub offset_s: i64,
}

impl Interface {
    pub fn new(block: &InterfaceDescriptionBlock, is_big_endian: bool) -> Self {
        let option = |code| {
            let found = block.options.iter().find(|option| option.code == code);
            found.map(|option| option.value())
        };
        let resolution = option(OptionCode::IfTsresol).and_then(|value| value.first().copied());
        let resolution = resolution.unwrap_or(6);
        let base: i128 = if resolution & 0x80 == 0 { 10 } else { 2 };
        let offset = option(OptionCode::IfTsoffset).and_then(|value| value.first_chunk().copied());
        let read = if is_big_endian {
            i64::from_be_bytes
        } else {
            i64::from_le_bytes
        };
        Self {
            link_type: block.linktype.0 as u16,
            ticks_per_second: base.saturating_pow(u32::from(resolution & 0x7f)),
            offset_s: offset.map_or(0, read),
        }
    }

    pub fn time(&self, ticks: u64) -> Nanos {
        let nanos = i128::from(ticks) * NANOS_PER_SECOND / self.ticks_per_second
            + i128::from(self.offset_s) * NANOS_PER_SECOND;
        nanos.clamp(0, Nanos::MAX.into()) as Nanos
    }
}
