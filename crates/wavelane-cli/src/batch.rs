//! What the commands that turn many files into many share: names, checks, progress and the tally.

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::Arc,
};

use wavelane::Progress;

use crate::{
    args::Shared,
    console::{Bar, Console},
    failure::{Failure, Result},
    input::{self, Input, Kind},
    interrupt,
    output::Outputs,
    pattern,
};

/// Each file in work holds some open, and some systems allow only 256.
pub const FILES_AT_ONCE: usize = 64;

/// The inputs of a call, and the output of each.
pub struct Files {
    inputs: Vec<Input>,
    paths: Vec<PathBuf>,
    is_pattern: bool,
}

impl Files {
    /// Refuses one output for several inputs. `extension` is for the advice.
    pub fn check_call(inputs: &[PathBuf], output: &Path, extension: &str) -> Result<()> {
        if !pattern::is_pattern(output) && (inputs.len() > 1 || input::is_folder(&inputs[0])) {
            return Err(Failure::wrong_call(format!(
                "with several inputs or a folder, the output is a pattern such as 'out/{{stem}}.{extension}'"
            )));
        }
        Ok(())
    }

    pub fn new(
        inputs: &[PathBuf],
        kind: &Kind,
        output: &Path,
        console: &mut Console,
    ) -> Result<Self> {
        let inputs = input::expand(inputs, kind, console)?;
        Ok(Self {
            paths: pattern::outputs(output, &inputs)?,
            inputs,
            is_pattern: pattern::is_pattern(output),
        })
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&Input, &Path)> {
        self.inputs.iter().zip(self.paths.iter().map(AsRef::as_ref))
    }

    pub fn outputs(&self, shared: &Shared) -> Outputs<'_> {
        Outputs::new(&self.inputs, shared.force, self.is_pattern)
    }
}

/// Counts the files that are done, and reports those that failed.
pub struct Tally<'a> {
    pub console: &'a mut Console,
    bar: Option<Arc<Bar>>,
    files: usize,
    done: usize,
    failed: usize,
}

impl<'a> Tally<'a> {
    pub fn new(files: &Files, console: &'a mut Console) -> Self {
        Self {
            bar: console.start_bar(files.inputs.len()),
            console,
            files: files.inputs.len(),
            done: 0,
            failed: 0,
        }
    }

    /// Stops the work on a signal. For a file that is alone in work, it also moves the bar.
    pub fn progress(&self, is_alone: bool) -> Progress {
        let (bar, done) = (self.bar.clone().filter(|_| is_alone), self.done as f64);
        Progress::new(move |fraction| {
            if let Some(bar) = &bar {
                bar.set(done + fraction);
            }
            if interrupt::requested() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })
    }

    /// Counts a file, and returns its result unless that is a failure.
    pub fn record<T>(&mut self, result: Result<T>) -> Option<T> {
        self.done += 1;
        if let Some(bar) = &self.bar {
            bar.set(self.done as f64);
        }
        if let Err(failure) = &result {
            self.console.fail(failure);
            self.failed += 1;
        }
        result.ok()
    }

    pub fn finish(self) -> Result<()> {
        let Self { files, failed, .. } = self;
        if failed > 0 && files > 1 {
            return Err(Failure::File(format!("{failed} of {files} files failed")));
        }
        Ok(())
    }
}
