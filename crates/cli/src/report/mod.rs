//! `weft report`, and the summary after `weft run`.

mod brief;
mod folded;
mod overview;
mod steps;
pub mod summary;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use weft_analysis::{Report, Session};

use crate::json::print_json;
use crate::limits::Limits;
use crate::page::Page;
use crate::web_page::WebPage;
use crate::workers::Sharing;

const FINDINGS_SHOWN: usize = 3;

/// Say where a run's time went: findings, efficiency, profile, waits, messages and counters
#[derive(clap::Args)]
pub struct Args {
    /// The trace [default: the newest in the working directory]
    trace: Option<PathBuf>,
    /// Print everything as JSON
    #[arg(long, conflicts_with_all = ["all", "show", "rows"])]
    json: bool,
    /// Print the sampled stacks as flame graph tools read them, in microseconds
    #[arg(long, conflicts_with_all = ["json", "all", "show", "rows"])]
    folded: bool,
    /// Write the report as one web page, to send to someone
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "folded", "all", "show", "rows"])]
    html: Option<PathBuf>,
    /// Show every section, and not only one screen
    #[arg(long, conflicts_with = "show")]
    all: bool,
    /// Show these sections
    #[arg(long, value_name = "SECTIONS", value_parser = crate::values::keywords::<Section>())]
    show: Vec<Sections>,
    /// The most rows of each table; 0 for all [default: 20 with --all or --show]
    #[arg(long, value_name = "N", value_parser = crate::values::rows)]
    rows: Option<usize>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    sharing: Sharing,
}

/// One use of `--show`. Under this name, clap takes it for a single value.
type Sections = Vec<Section>;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Findings,
    Efficiency,
    /// Those of the report's sections that have this name.
    Tables(&'static str),
}

impl Section {
    fn name(self) -> &'static str {
        match self {
            Self::Findings => "findings",
            Self::Efficiency => "efficiency",
            Self::Tables(name) => name,
        }
    }
}

impl ValueEnum for Section {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Sections> = LazyLock::new(|| {
            let mut all = vec![Section::Findings, Section::Efficiency];
            for section in Report::sections().iter().map(|own| Section::Tables(own.name)) {
                if !all.contains(&section) {
                    all.push(section);
                }
            }
            all
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name().into())
    }
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let found = args.sharing.run(|session| {
        let path = crate::locate::trace(args.trace.clone())?;
        match &args.html {
            Some(_) if !session.workers.is_first() => Ok(None),
            Some(file) => write_html(session, &path, &args.limits, file).map(|()| None),
            None => {
                Ok(session.report(&path, &args.limits.options()?)?.map(|report| (report, path)))
            }
        }
    });
    let Some((report, path)) = found? else { return Ok(ExitCode::SUCCESS) };
    if args.json {
        print_json(&report)?;
        return Ok(ExitCode::SUCCESS);
    } else if args.folded {
        folded::print(&report)?;
        return Ok(ExitCode::SUCCESS);
    }

    let mut page = Page::default();
    overview::heading(&mut page, &report, &overview::program(&report), &path);
    args.limits.describe().inspect(|limits| page.paragraph("  ", limits));
    overview::warnings(&mut page, &report, usize::MAX);
    let (rows, shown) = (args.rows, args.show.concat());
    if args.all || !shown.is_empty() {
        let sections = if args.all { Section::value_variants() } else { &shown };
        in_full(&mut page, (&report, &path), sections, rows.unwrap_or(20), args.all);
    } else {
        one_screen(&mut page, &report, &path, rows);
    }
    page.print()?;
    Ok(ExitCode::SUCCESS)
}

fn write_html(session: &Session, trace: &Path, limits: &Limits, file: &Path) -> anyhow::Result<()> {
    let file = WebPage::at(file)?;
    let alone = Session { workers: Default::default(), ..session.clone() };
    file.write(&weft_view::html(&alone, trace, &limits.options()?, limits.describe().as_deref())?)
}

fn one_screen(page: &mut Page, report: &Report, path: &Path, rows: Option<usize>) {
    page.blank();
    overview::findings(page, report, path, FINDINGS_SHOWN);
    overview::efficiency_in_brief(page, report);
    steps::chart(page, report);
    report.summary_tables(rows).iter().for_each(|table| page.table(table, true));
    brief::lines(page, report);
    overview::missing_symbols(page, report);
    overview::recording(page, report);
    page.paragraph("More: ", "weft report --all, weft view, weft whatif");
}

fn in_full(
    page: &mut Page,
    (report, path): (&Report, &Path),
    sections: &[Section],
    rows: usize,
    all: bool,
) {
    for &section in sections {
        let tables = match section {
            Section::Findings => {
                page.blank();
                overview::findings(page, report, path, usize::MAX);
                continue;
            }
            Section::Efficiency => vec![overview::efficiency(report)],
            Section::Tables(name) => {
                if name == "steps" && !report.loops.is_empty() {
                    page.blank();
                    steps::chart(page, report);
                }
                report.tables(|own| own.name == name, rows)
            }
        };
        tables.iter().for_each(|table| page.table(table, all));
        if tables.is_empty() && !all {
            page.blank();
            page.paragraph("", &format!("The trace has nothing for '{}'.", section.name()));
        }
    }
    if all {
        brief::lines(page, report);
        overview::recording(page, report);
        report.notes.iter().for_each(|note| page.paragraph("Note: ", note));
    }
}
