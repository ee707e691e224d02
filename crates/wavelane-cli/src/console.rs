//! Everything that goes to standard error, and the exit status that follows from it.

use std::{
    ffi::OsString,
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};

use crate::{failure::Failure, input::as_url};

pub struct Console {
    quiet: bool,
    status: u8,
    bar: Option<Arc<Bar>>,
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        Self {
            quiet,
            status: 0,
            bar: None,
        }
    }

    /// A progress bar for some number of files, if someone is there to see it.
    pub fn start_bar(&mut self, files: usize) -> Option<Arc<Bar>> {
        if !self.quiet && io::stderr().is_terminal() {
            self.bar = Some(Arc::new(Bar {
                files,
                start: Instant::now(),
                shown: OnceLock::new(),
            }));
        }
        self.bar.clone()
    }

    pub fn note(&self, file: impl Display, text: &str) {
        if !self.quiet {
            self.print(&format!("{file}: {text}"));
        }
    }

    pub fn warn(&self, file: impl Display, text: &str) {
        self.note(file, &format!("warning: {text}"));
    }

    /// One line for all of a file's warnings, if it has any.
    pub fn warn_of_all(&self, file: impl Display, warnings: &[String]) {
        if !warnings.is_empty() {
            self.warn(file, &warnings.join("; "));
        }
    }

    pub fn fail(&mut self, failure: &Failure) {
        if let Failure::WrongCall(text) | Failure::File(text) = failure {
            self.print(text);
        }
        let status = if matches!(failure, Failure::WrongCall(_)) {
            2
        } else {
            1
        };
        self.status = self.status.max(status);
    }

    pub fn finish(self) -> u8 {
        if let Some(shown) = self.shown_bar() {
            shown.finish_and_clear();
        }
        self.status
    }

    fn shown_bar(&self) -> Option<&ProgressBar> {
        self.bar.as_ref()?.shown.get()
    }

    fn print(&self, text: &str) {
        let line = format!("wavelane: {}\n", printable(text));
        // If standard error fails, there is nowhere to say so.
        let write = || drop(io::stderr().write_all(line.as_bytes()));
        match self.shown_bar() {
            Some(shown) => shown.suspend(write),
            None => write(),
        }
    }
}

/// Prints the help, the version or what is wrong with a call, and returns the exit status.
pub fn print_usage(message: &clap::Error, arguments: &[OsString]) -> u8 {
    if !message.use_stderr() {
        return message.print().is_err().into();
    }
    // It quotes arguments, which may be the names of files, or URLs with secrets.
    let mut text = message.render().to_string();
    for url in arguments.iter().filter_map(|it| as_url(it.as_ref())) {
        text = text.replace(url, &wavelane::public_url(url));
    }
    let lines = String::from_iter(text.lines().map(|line| printable(line) + "\n"));
    drop(io::stderr().write_all(lines.as_bytes()));
    2
}

/// A progress bar that appears only once the work has proved long.
pub struct Bar {
    files: usize,
    start: Instant,
    shown: OnceLock<ProgressBar>,
}

impl Bar {
    const DELAY: Duration = Duration::from_secs(1);
    const STEPS_PER_FILE: u64 = 10_000;

    /// `done` counts files, and can have a fraction.
    pub fn set(&self, done: f64) {
        if self.start.elapsed() < Self::DELAY {
            return;
        }
        let position = (done * Self::STEPS_PER_FILE as f64) as u64;
        let shown = self.shown.get_or_init(|| {
            let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left");
            let bar = ProgressBar::new(self.files as u64 * Self::STEPS_PER_FILE)
                .with_style(style.expect("the template is valid"))
                .with_position(position);
            bar.reset_eta();
            bar
        });
        shown.set_position(position);
    }
}

/// Whether a terminal would act on `c`, or let it reorder or break the line.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a file or its name, as one harmless line.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}
