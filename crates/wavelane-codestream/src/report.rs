//! What was wrong with a file that could be decoded all the same.

use crate::{Error, Result};

/// Past this many lines of a kind, more would tell a reader nothing new.
const MOST_LINES: usize = 20;

/// Faults that did not stop the work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Breaches of the standard that cost nothing of the picture.
    pub warnings: Vec<String>,
    /// What a partial decode had to leave out. At most 20 faults are listed.
    pub losses: Vec<String>,
}

impl Report {
    /// Records a harmless breach, once.
    pub fn warn(&mut self, warning: &str) {
        add(&mut self.warnings, warning);
    }

    /// Records cut or damaged data as a loss if `partial`; otherwise gives the error back.
    pub fn tolerate(&mut self, partial: bool, error: Error) -> Result<()> {
        if !partial || !matches!(error, Error::Truncated(_) | Error::Damaged(_)) {
            return Err(error);
        }
        add(&mut self.losses, &error.to_string());
        Ok(())
    }

    /// Adds the lines of another report.
    pub fn merge(&mut self, other: &Self) {
        other
            .warnings
            .iter()
            .for_each(|line| add(&mut self.warnings, line));
        other
            .losses
            .iter()
            .for_each(|line| add(&mut self.losses, line));
    }
}

fn add(lines: &mut Vec<String>, line: &str) {
    if lines.len() < MOST_LINES && !lines.iter().any(|known| known == line) {
        lines.push(line.to_owned());
    }
}
