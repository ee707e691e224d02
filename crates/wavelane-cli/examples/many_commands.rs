//! Runs many `wavelane` commands in one process, so that a GPU's kernels are compiled only once.
//!
//! Each line of the input has a command's words between tabs, and is answered with its exit status.

use std::io;

fn main() -> io::Result<()> {
    for line in io::stdin().lines() {
        println!("{}", wavelane_cli::run(line?.split('\t').map(Into::into)));
    }
    Ok(())
}
