//! Measures rig, each part in a world of its own. docs/benchmarks.md says how, and has the figures.

mod backlog;
mod bad_input;
mod bare;
mod convoy;
mod endurance;
mod growth;
mod idle;
mod interfaces;
mod landing;
mod latency;
mod one_issue;
mod proxy;
mod release;
mod rig;
mod storms;
mod warm;
mod workspace;

use clap::{Parser, ValueEnum};
use comfy_table::{Table, presets};
use serde_json::json;

#[derive(Parser)]
#[command(about)]
struct Bench {
    /// Run only this part. May be given several times
    #[arg(long)]
    only: Vec<Part>,
    /// How long the idle part watches
    #[arg(long, default_value_t = 60)]
    idle_minutes: u64,
    /// How many items the endurance part takes to their merges
    #[arg(long, default_value_t = 1000)]
    items: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Part {
    Latency,
    OneIssue,
    Release,
    Landing,
    Convoy,
    Storms,
    Workspace,
    Warm,
    Proxy,
    Growth,
    BadInput,
    Backlog,
    Endurance,
    Idle,
}

struct Figure {
    measure: String,
    value: f64,
    unit: &'static str,
    /// The target.
    at_most: Option<f64>,
}

impl Figure {
    fn new(measure: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self { measure: measure.into(), value, unit, at_most: None }
    }

    fn at_most(self, target: f64) -> Self {
        Self { at_most: Some(target), ..self }
    }

    fn row(&self) -> [String; 4] {
        let shown = |value: f64| {
            let places =
                if value.fract() == 0.0 || value >= 100.0 { 0 } else { 1 + usize::from(value < 10.0) };
            format!("{value:.places$} {}", self.unit)
        };
        let verdict = self.at_most.map_or("", |target| if self.value <= target { "met" } else { "MISSED" });
        [self.measure.clone(), shown(self.value), self.at_most.map(shown).unwrap_or_default(), verdict.into()]
    }
}

#[tokio::main]
async fn main() {
    rustls::crypto::aws_lc_rs::default_provider().install_default().expect("nothing else installs one");
    let (bench, mut figures) = (Bench::parse(), Vec::new());
    for part in
        Part::value_variants().iter().filter(|part| bench.only.is_empty() || bench.only.contains(part))
    {
        eprintln!("Measuring {part:?}.");
        let measured = match part {
            Part::Latency => latency::measure().await,
            Part::OneIssue => one_issue::measure().await,
            Part::Release => release::measure().await,
            Part::Convoy => convoy::measure().await,
            Part::Endurance => endurance::measure(bench.items).await,
            Part::Landing => landing::measure().await,
            Part::Storms => storms::measure().await,
            Part::Workspace => workspace::measure().await,
            Part::Warm => warm::measure().await,
            Part::Proxy => proxy::measure().await,
            Part::Growth => growth::measure().await,
            Part::BadInput => bad_input::measure().await,
            Part::Backlog => backlog::measure().await,
            Part::Idle => idle::measure(bench.idle_minutes).await,
        };
        measured.iter().for_each(|figure| eprintln!("  {}", figure.row().join("  ")));
        figures.extend(measured);
    }
    if bench.json {
        let figures = figures.iter().map(
            |it| json!({ "measure": it.measure, "value": it.value, "unit": it.unit, "at_most": it.at_most }),
        );
        println!("{:#}", serde_json::Value::from_iter(figures));
    } else {
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN).set_header(["Measure", "Figure", "At most", ""]);
        println!("{}", table.add_rows(figures.iter().map(Figure::row)));
    }
}

fn percentile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

fn median(samples: &[f64]) -> f64 {
    percentile(samples, 0.5)
}

/// Unix seconds, as the stand-ins log them.
fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}
