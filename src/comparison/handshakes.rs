//! A ladder for each kind of handshake.

use tlscost_report::{Block, blocks, wording};

use super::Case;

const MAX_LADDERS: usize = 24;

/// The first stands open, and the others are folded.
pub fn ladders(cases: &[Case]) -> Vec<Block> {
    let mut recorded = Vec::from_iter(
        cases
            .iter()
            .filter(|it| !it.summary.detail.messages.is_empty()),
    );
    // The ordinary handshake of today comes first.
    recorded.sort_by_key(|case| {
        let negotiated = case.summary.detail.negotiated.as_ref();
        negotiated.is_none_or(|tls| tls.resumed || tls.version != "1.3")
    });
    let (mut kinds, mut ladders) = (Vec::new(), Vec::new());
    for case in recorded {
        let (settings, detail) = (&case.summary.settings, &case.summary.detail);
        let workload = &settings.workload;
        let kind = (
            case.device,
            settings.tls(),
            workload.connection,
            workload.target,
        );
        if kinds.contains(&kind) {
            continue;
        }
        if kinds.len() == MAX_LADDERS {
            ladders.push(Block::paragraph(
                "Further handshakes are in the JSON summary.",
            ));
            break;
        }
        let negotiated = detail.negotiated.as_ref().map(wording::negotiated);
        let ladder = Block::group(blocks![
            Block::ladder(case.label(), &detail.messages),
            negotiated.map(|words| Block::note(format!("Negotiated: {words}."))),
        ]);
        ladders.push(ladder.folded_if(!kinds.is_empty(), case.label()));
        kinds.push(kind);
    }
    ladders
}
