//! `tlscost advise`.

mod flags;

use anyhow::Result;
use tlscost_energy::meter::Meter;
use tlscost_engine::schedule;
use tlscost_host::interrupt;
use tlscost_host::store::{Reader, Writer};
use tlscost_model::entry::Header;
use tlscost_model::plan::Sampling;
use tlscost_model::summary::Summary;

pub use self::flags::Args;
use super::Job;
use super::run::{self as advise, Screening, Verdict};
use super::summary::Advised;
use super::view;
use crate::cli::progress::Progress;
use crate::cli::{Status, explain, output, require};
use crate::flags::{FileFlags, OutputFlags};
use crate::measurement::present::conclude;
use crate::plan::Choices;

/// Enough blocks on a slow link to tell candidates apart, and not minutes of them.
const LINK_BLOCKS: u32 = 7;

pub fn execute(args: Args) -> Result<Status> {
    let mut notes = Vec::new();
    let mut job = args.job(&mut notes)?;
    let lab = args.lab()?;
    args.files.check()?;
    interrupt::catch()?;
    let meter = args.meter.meter.map(Meter::open).transpose();
    interrupt::check()?;
    let meter = meter.map_err(anyhow::Error::msg)?;
    job.meter = meter.as_ref().map(|meter| meter.description.clone());
    args.look_at_server(&mut job, &mut notes)?;
    notes.extend(job.warnings());
    let is_quiet = args.output.quiet;
    let watch = |cases| -> advise::Watch {
        let progress = Progress::new(cases, is_quiet);
        Box::new(move |entry| progress.note(entry))
    };
    let Screening {
        plan,
        brief,
        lab_environment,
    } = advise::screen(&job, &lab, sampling(&args, &job), &watch)?;
    if let Some(text) = schedule::forecast(&plan).filter(|_| !is_quiet) {
        output::tell("note", &text);
    }
    let header = Header {
        lab_environment,
        ..args.files.header(plan)
    };
    let writer = args
        .files
        .output
        .as_deref()
        .map(|path| Writer::create(path, args.files.force, &header));
    let (mut writer, mut verdict, watch) = (
        writer.transpose()?,
        Verdict::new(&header),
        watch(header.plan.cases.len()),
    );
    let ended = advise::confirm(
        &job,
        &lab,
        meter,
        &header.plan,
        &brief,
        notes,
        &mut |entry| {
            writer
                .as_mut()
                .map(|writer| writer.append(entry))
                .transpose()?;
            watch(entry);
            verdict.add(entry)
        },
    );
    drop(watch);
    let status = verdict
        .finish()
        .and_then(|summary| present(&summary, &header.repeat, &args.output, &args.files));
    ended.map_or_else(|error| Ok(explain(&error)), |()| status)
}

pub fn replay(mut readers: Vec<Reader>, output: &OutputFlags, files: &FileFlags) -> Result<Status> {
    require(
        readers.len() == 1,
        "advice is given again from one file at a time",
    )?;
    let reader = readers.remove(0);
    let repeat = reader.header.repeat.clone();
    present(&Verdict::of_file(reader)?.finish()?, &repeat, output, files)
}

pub fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<Summary<Advised>>()
}

fn sampling(args: &Args, job: &Job) -> Sampling {
    let heaviest = Choices {
        sizes: vec![job.size],
        links: Vec::from_iter(job.link.clone()),
        ..Default::default()
    };
    let mut sampling = args.sampling.sampling(heaviest.heaviest_payload());
    if job.link.is_some() && sampling.blocks.is_none() && sampling.duration_s.is_none() {
        sampling.blocks = Some(LINK_BLOCKS);
    }
    sampling
}

fn present(
    summary: &Summary<Advised>,
    repeat: &str,
    flags: &OutputFlags,
    paths: &FileFlags,
) -> Result<Status> {
    let printed = if flags.json {
        output::print_json(summary)
    } else {
        output::print(&view::terminal(summary, flags.verbose))
    };
    printed.and(paths.write_reports(
        || view::csv(&summary.body.advice),
        || Ok(view::page(summary, repeat)),
    ))?;
    Ok(conclude(
        &summary.warnings,
        !summary.body.advice.ranking.is_empty(),
        flags,
    ))
}
