//! The log's flags, and the thread that writes it to stderr.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock, mpsc};

use tracing::dispatcher::{self, Dispatch};
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::fmt::writer::BoxMakeWriter;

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
        self.start_after(|| ()).1
    }

    /// Does some `work` before the log has its thread, and logs that work's entries afterwards.
    pub fn start_after<T>(&self, work: impl FnOnce() -> T) -> (T, WorkerGuard) {
        let (hold, held) = mpsc::channel();
        let holding = self.dispatch(BoxMakeWriter::new(move || HeldEntries(hold.clone())));
        // A studio's program may have set up a log of its own.
        let outcome = if dispatcher::has_been_set() {
            work()
        } else {
            dispatcher::with_default(&holding, work)
        };

        // A reader of stderr that has stalled must not stall the world: lines are dropped instead.
        let builder = NonBlockingBuilder::default().buffered_lines_limit(16_384).thread_name("log");
        let dropped = Arc::new(OnceLock::new());
        let (mut writer, guard) =
            builder.finish(LogWriter { dropped: dropped.clone(), reported: 0 });
        dropped.get_or_init(|| writer.error_counter());
        held.try_iter().for_each(|entry| _ = writer.write_all(&entry));
        dispatcher::set_global_default(self.dispatch(BoxMakeWriter::new(writer))).ok();
        (outcome, guard)
    }

    fn dispatch(&self, writer: BoxMakeWriter) -> Dispatch {
        let level = match self.log_level {
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
        };
        let log =
            tracing_subscriber::fmt().with_writer(writer).with_target(false).with_max_level(level);
        match self.log_format {
            Format::Text => log.into(),
            Format::Json => log.json().flatten_event(true).into(),
        }
    }
}

struct HeldEntries(mpsc::Sender<Vec<u8>>);

impl Write for HeldEntries {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        self.0.send(entry.into()).ok();
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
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
