//! The meters' own formats, which say what their headers leave out.

use super::super::heading::{Heading, Quantity};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    PowerGadget,
    PowerJoular,
    Android,
    MonsoonPython,
    Otii,
    Joulescope,
    Other,
}

/// The headings that mark each meter's header, in the form of [`Heading::key`].
#[rustfmt::skip]
const FORMATS: [(Format, &str, &str); 11] = [
    (Format::PowerGadget, "Intel Power Gadget", "elapsedtimesec cumulativeprocessorenergy0joules"),
    (Format::Other, "EnergiBridge", "delta time"),
    (Format::PowerJoular, "PowerJoular", "date cpuutilization"),
    (Format::Android, "Android battery", "batterypropertycurrentnow"),
    (Format::MonsoonPython, "Monsoon (Python)", "timems mainma"),
    (Format::MonsoonPython, "Monsoon (Python)", "timems usbma"),
    (Format::MonsoonPython, "Monsoon (Python)", "timems auxma"),
    (Format::Other, "Monsoon PowerTool", "mainavgpowermw"),
    (Format::Other, "Nordic PPK2", "timestampms currentua"),
    (Format::Otii, "Otii", "timestamp value"),
    (Format::Joulescope, "Joulescope", "current voltage power charge energy"),
];

/// The meter and its name. Where the file's name gives a column its quantity, that is filled in.
pub fn recognise(headings: &mut [Heading], file_name: &str) -> Option<(Format, &'static str)> {
    let keys = Vec::from_iter(headings.iter().map(|heading| Heading::key(&heading.text)));
    let position = |mark: &str| keys.iter().position(|key| key == mark);
    let is_waveform = |heading: &Heading| {
        let text = heading.text.to_lowercase();
        text.ends_with(".i") || text.ends_with(".p")
    };
    let known =
        (FORMATS.iter()).find(|(.., marks)| marks.split(' ').all(|it| position(it).is_some()));
    match known {
        None => (headings.iter().any(is_waveform)).then_some((Format::Joulescope, "Joulescope")),
        // Otii writes one file a channel, and names the channel only in the file's name.
        Some(&(Format::Otii, meter, _)) => {
            let name = Heading::read(&file_name.replace(['(', '['], " "));
            let mut channels = [
                (Quantity::Current, "current"),
                (Quantity::Power, "power"),
                (Quantity::Energy, "energy"),
                (Quantity::Voltage, "voltage vbus"),
            ]
            .to_vec();
            channels.retain(|(_, words)| name.has_any(words));
            name.has_any("arc ace otii main adc").then_some(())?;
            if let [(quantity, _)] = channels[..] {
                headings[position("value")?].quantity = Some(quantity);
            }
            Some((Format::Otii, meter))
        }
        Some(&(format, meter, _)) => Some((format, meter)),
    }
}
