//! Where the log goes, and in what form.

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};

use super::output::LogWriter;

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
    /// Dropping what this returns writes the last lines.
    pub fn start(&self) -> WorkerGuard {
        // A reader of stderr that has stalled must not stall the world: lines are dropped instead.
        let builder = NonBlockingBuilder::default().buffered_lines_limit(16_384).thread_name("log");
        let (writer, guard) = builder.finish(LogWriter);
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
