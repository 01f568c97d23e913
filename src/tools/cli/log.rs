//! The log's flags, and the thread that writes it to stderr.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};

use crate::base::text::escape;

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub struct LogArgs {
    /// The form of the log on stderr
    #[arg(
        long,
        global = true,
        env = "TICKSHARD_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: Format,
    /// The least that is logged
    #[arg(
        long,
        global = true,
        env = "TICKSHARD_LOG_LEVEL",
        default_value = "info",
        ignore_case = true
    )]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Error,
    Warn,
    Info,
}

impl LogArgs {
    /// Starts the log. Dropping the guard writes the lines that are still queued.
    pub fn start(&self) -> WorkerGuard {
        // A reader of stderr that has stalled must not stall the world: lines are dropped instead.
        let builder = NonBlockingBuilder::default().buffered_lines_limit(16_384).thread_name("log");
        let dropped = Arc::new(OnceLock::new());
        let (writer, guard) = builder.finish(LogWriter { dropped: dropped.clone(), reported: 0 });
        dropped.get_or_init(|| writer.error_counter());
        let level = match self.log_level {
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
        };
        let log =
            tracing_subscriber::fmt().with_writer(writer).with_target(false).with_max_level(level);
        // A studio's program may have set up a log of its own.
        match self.log_format {
            Format::Text => log.try_init().ok(),
            Format::Json => log.json().flatten_event(true).try_init().ok(),
        };
        guard
    }
}

/// Stderr, as the log's thread writes to it.
struct LogWriter {
    /// Counts the entries that found the queue full. It is set late, because the queue that owns
    /// the counter is built from this writer.
    dropped: Arc<OnceLock<ErrorCounter>>,
    /// How many of the dropped entries the log has already mentioned.
    reported: usize,
}

impl Write for LogWriter {
    /// The log's thread passes one whole entry in each call.
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        // An entry's further lines are indented, so that none can pass for an entry of its own.
        let text = String::from_utf8_lossy(entry).trim_end_matches('\n').replace('\n', "\n    ");
        io::stderr().write_all(escape(&(text + "\n")).as_bytes()).ok();
        Ok(entry.len())
    }

    /// The log's thread calls this when the queue has emptied, so there is room for the report.
    fn flush(&mut self) -> io::Result<()> {
        let total = self.dropped.get().map_or(0, ErrorCounter::dropped_lines);
        let dropped = total - std::mem::replace(&mut self.reported, total);
        if dropped > 0 {
            tracing::error!(dropped, "log lines were lost, since stderr was read too slowly");
        }
        Ok(())
    }
}
