//! Radios as the simulation sees them: typed from their sources, or generated with a model file.

use std::fmt::Write;

use fastrand::Rng;

#[derive(Clone, Copy, Default)]
pub struct Wake {
    pub ms: u32,
    pub joules: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Stage {
    pub ms: u32,
    pub watts: f64,
    /// The power of the first 2 ms in every 40.
    pub listening_w: Option<f64>,
    pub wake: Wake,
}

#[derive(Clone, Default)]
pub struct Radio {
    pub active_w: f64,
    /// Sent and received.
    pub j_per_mbit: [f64; 2],
    pub hold_ms: u32,
    pub tail: Vec<Stage>,
    pub wake: Wake,
    pub idle_w: f64,
}

pub struct Model {
    pub flags: String,
    pub radios: Vec<Radio>,
}

fn stage(ms: u32, watts: f64) -> Stage {
    Stage {
        ms,
        watts,
        ..Stage::default()
    }
}

fn wake(ms: u32, joules: f64) -> Wake {
    Wake { ms, joules }
}

fn radio(active_w: f64, idle_w: f64, wake: Wake) -> Radio {
    Radio {
        active_w,
        idle_w,
        wake,
        hold_ms: 5000,
        ..Radio::default()
    }
}

/// Every built-in model, and some of them with a network's tail.
pub fn built_in() -> Vec<Model> {
    let tailed = |radio: &Radio, hold_ms, tail: &[Stage]| Radio {
        hold_ms,
        tail: tail.to_vec(),
        ..radio.clone()
    };
    let drx = Stage {
        listening_w: Some(1.68),
        ..stage(10_120, 1.06)
    };
    let lte = Radio {
        j_per_mbit: [0.43839, 0.05197],
        ..radio(1.2, 0.594 * 43.0 / 1280.0, wake(260, 0.26 * 1.21))
    };
    let fach = Stage {
        wake: wake(1500, 1.5 * 0.8),
        ..stage(10_000, 0.3)
    };
    let umts = radio(1.3, 0.0, wake(2000, 2.0 * 0.65));
    let wifi = tailed(
        &radio(0.403, 0.02, Wake::default()),
        250,
        &[stage(250, 0.403)],
    );
    let bluetooth = radio(0.761, 0.02, Wake::default());
    let lte_m = radio(0.1 * 3.7, 2.7e-6 * 3.7, wake(1500, 0.105));
    let nb_iot = radio(0.04 * 3.7, 2.7e-6 * 3.7, wake(2700, 0.55));
    let wlan = Radio {
        j_per_mbit: [0.141, 0.0],
        ..radio(1.176, 0.0, Wake::default())
    };
    let relay = |far| vec![bluetooth.clone(), bluetooth.clone(), far];
    let network = [stage(5000, 0.06)];
    [
        ("lte", vec![tailed(&lte, 1000, &[drx])]),
        ("3g", vec![tailed(&umts, 4000, &[stage(4000, 1.3), fach])]),
        ("wifi", vec![wifi.clone()]),
        ("bluetooth", vec![bluetooth.clone()]),
        ("bluetooth-relay", relay(wifi.clone())),
        ("lte-m", vec![lte_m.clone()]),
        ("nb-iot", vec![nb_iot.clone()]),
        ("n95-wlan", vec![wlan]),
        ("n95-3g", vec![radio(1.402, 0.0, Wake::default())]),
        (
            "lte-m --radio-tail 5s@60mW",
            vec![tailed(&lte_m, 1000, &network)],
        ),
        (
            "nb-iot --radio-tail 5s@60mW",
            vec![tailed(&nb_iot, 2500, &network)],
        ),
        (
            "bluetooth-relay --radio-tail 5s@60mW",
            relay(tailed(&wifi, 250, &network)),
        ),
    ]
    .map(|(name, radios)| Model {
        flags: format!("--radio {name}"),
        radios,
    })
    .into()
}

/// With up to three stages. Unless `is_orderly`, a deeper one may draw more or wake for less.
pub fn generate(rng: &mut Rng, is_orderly: bool) -> Radio {
    let active_w = 0.05 + rng.f64();
    let (mut watts, mut joules) = (active_w, 0.0);
    let mut next = |rng: &mut Rng| {
        if !is_orderly {
            (watts, joules) = (2.0 * active_w, 0.0);
        }
        watts *= rng.f64();
        joules += rng.f64() * f64::from(rng.u8(..2));
        Stage {
            wake: wake(rng.u32(1..2000), joules),
            ..stage(rng.u32(100..4000), watts)
        }
    };
    let tail = Vec::from_iter((0..rng.u8(..4)).map(|_| next(rng)));
    Radio {
        active_w,
        j_per_mbit: [rng.f64(), rng.f64()],
        hold_ms: rng.u32(..5) * rng.u32(..1500),
        tail,
        wake: next(rng).wake,
        idle_w: 0.01 * rng.f64(),
    }
}

impl Radio {
    pub fn toml(&self) -> String {
        let seconds = |ms: u32| f64::from(ms) / 1e3;
        let promotion = |wake: Wake| {
            let (duration_s, energy_j) = (seconds(wake.ms), wake.joules);
            format!("promotion = {{ duration_s = {duration_s}, energy_j = {energy_j} }}")
        };
        let [up, down] = self.j_per_mbit;
        let mut text = format!(
            "source = 'generated'\nidle_w = {}\n{}\n[active]\npower_w = {}\nhold_s = {}\n\
             up_w_per_mbit_s = {up}\ndown_w_per_mbit_s = {down}\n",
            self.idle_w,
            promotion(self.wake),
            self.active_w,
            seconds(self.hold_ms),
        );
        for Stage {
            ms, watts, wake, ..
        } in &self.tail
        {
            let (duration_s, promotion) = (seconds(*ms), promotion(*wake));
            writeln!(
                text,
                "[[tail]]\nduration_s = {duration_s}\npower_w = {watts}\n{promotion}"
            )
            .unwrap();
        }
        text
    }
}
