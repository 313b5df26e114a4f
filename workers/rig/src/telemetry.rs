//! What a process tells of itself: news on standard output, logs on standard error, and traces over OTLP.

use std::{
    fmt::{self, Display},
    io::{self, IsTerminal, Write},
    num::NonZeroU16,
    path::Path,
    sync::Arc,
};

use anyhow::{Context as _, Result};
use jiff::{Timestamp, tz::TimeZone};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use rig_config::{Log, LogFormat};
use rig_lifecycle::mask::Mask;
use rig_runtime::{BELL, NEWS};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
};
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::Targets,
    fmt::MakeWriter,
    layer::{Context, SubscriberExt},
    util::SubscriberInitExt,
};

/// Dropping it sends the spans that are left.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.take().map(|traces| traces.shutdown());
    }
}

/// In JSON and in files the news is part of the log. `RUST_LOG` filters that. Only a service writes to `log.folder`.
pub fn start(log: &Log, is_a_service: bool, mask: Arc<Mask>) -> Result<Telemetry> {
    let files =
        log.folder.as_ref().filter(|_| is_a_service).map(|it| daily_files(it, log.keep_days)).transpose()?;
    let has_the_news = log.format == LogFormat::Json || files.is_some();
    let has_colours =
        files.is_none() && anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
    // The SDK warns of things that rig handles, such as a poll that fails while Temporal restarts.
    let by_default = if has_the_news { "error,rig=info" } else { "error,rig=warn" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| by_default.into());
    let news = (!has_the_news).then(|| {
        News(mask.clone())
            .with_filter(Targets::new().with_target(NEWS, Level::INFO).with_target(BELL, Level::TRACE))
            .boxed()
    });
    let logs = tracing_subscriber::fmt::layer().with_writer(Arc::new(MaskedLog { mask, files }));
    let logs = match log.format {
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text => logs.with_ansi(has_colours).boxed(),
    };
    let traces = traces()?;
    // Spans alone: an event may quote anything.
    let is_a_span_of_rigs = |it: &tracing::Metadata| it.is_span() && it.target().starts_with("rig");
    let spans = traces.as_ref().map(|traces| {
        tracing_opentelemetry::layer()
            .with_tracer(traces.tracer("rig"))
            .with_filter(tracing_subscriber::filter::filter_fn(is_a_span_of_rigs))
            .boxed()
    });
    // A layer that is `None` has no filter, and with one the registry would keep every span of every library.
    let layers: Vec<_> =
        [Some(logs.with_filter(filter).boxed()), news, spans].into_iter().flatten().collect();
    tracing_subscriber::registry().with(layers).init();
    Ok(Telemetry(traces))
}

fn daily_files(folder: &Path, keep_days: Option<NonZeroU16>) -> Result<RollingFileAppender> {
    let mut files = RollingFileAppender::builder()
        .rotation(Rotation::DAILY)
        .filename_prefix("rig")
        .filename_suffix("daily.log")
        .latest_symlink("latest.log");
    if let Some(days) = keep_days {
        // One is today's, and at a start the crate makes room for another even if that exists.
        files = files.max_log_files(usize::from(days.get()) + 2);
    }
    let hint = || format!("cannot write to {}; check `log.folder`", folder.display());
    std::fs::create_dir_all(folder).with_context(hint)?;
    files.build(folder).with_context(hint)
}

/// Everything about them is set by OpenTelemetry's standard variables.
fn traces() -> Result<Option<SdkTracerProvider>> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        return Ok(None);
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
    let exporter = exporter
        .context("cannot export traces; check the OTEL_ variables, and that the protocol is http/protobuf")?;
    let resource = if is_set("OTEL_SERVICE_NAME") {
        Resource::builder()
    } else {
        Resource::builder().with_service_name("rig")
    };
    opentelemetry::global::set_text_map_propagator(TraceContextPropagator::new());
    Ok(Some(
        SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build(),
    ))
}

/// Prints a command's answer. Unlike `println!`, it does not end the process when nobody reads any more.
/// Colours are left out in a pipe, and with `NO_COLOR`.
pub fn say(line: impl Display) {
    writeln!(anstream::stdout(), "{line}").ok();
}

fn ring() {
    let mut terminal = io::stdout();
    if terminal.is_terminal() {
        terminal.write_all(b"\x07").and_then(|()| terminal.flush()).ok();
    }
}

/// A long-running process's news of itself.
pub fn announce(line: impl Display) {
    tracing::info!(target: NEWS, "{line}");
}

/// It is given one whole line at a time.
struct MaskedLog {
    mask: Arc<Mask>,
    files: Option<RollingFileAppender>,
}

impl Write for &MaskedLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        let masked = self.mask.text(&text);
        match &self.files {
            Some(files) => files.make_writer().write_all(masked.as_bytes())?,
            None => io::stderr().write_all(masked.as_bytes())?,
        }
        Ok(line.len())
    }

    /// Neither place has a buffer.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct News(Arc<Mask>);

#[derive(Default)]
struct Line {
    item: String,
    message: String,
}

impl<S: Subscriber> Layer<S> for News {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target() == BELL {
            return ring();
        }
        let mut line = Line::default();
        event.record(&mut line);
        let (time, message) =
            (Timestamp::now().to_zoned_datetime(TimeZone::system()), self.0.text(&line.message));
        match line.item.as_str() {
            "" => say(message),
            item => say(format_args!("{}  {item}  {message}", time.strftime("%H:%M:%S"))),
        }
    }
}

impl Visit for Line {
    fn record_str(&mut self, _: &Field, item: &str) {
        self.item = item.to_owned();
    }

    fn record_debug(&mut self, _: &Field, message: &dyn fmt::Debug) {
        self.message = format!("{message:?}");
    }
}
