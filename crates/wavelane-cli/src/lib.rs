//! The `wavelane` command, as a library so that the Python package can include it.

mod args;
mod batch;
mod coded;
mod console;
mod convert;
mod decode;
mod devices;
mod encode;
mod failure;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod ifd;
mod info;
mod input;
mod interrupt;
mod output;
mod pattern;
mod read;
mod transcode;
mod write;

use std::{
    ffi::OsString,
    io::{self, Write},
};

use clap::{CommandFactory, Parser};
use wavelane::Isa;

use crate::{
    args::{Cli, Command},
    console::Console,
    failure::{Failure, Result},
};

/// Runs the command and returns its exit status. The first argument is the program's name.
///
/// It takes over the process's signals, heap settings and global thread pool. A later call
/// must be on the same thread, and keeps the number of threads of the first.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::use_huge_pages();
    let arguments = Vec::from_iter(arguments);
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(message) => return console::print_usage(&message, &arguments),
    };
    let mut console = Console::new(cli.shared.quiet);
    if let Err(failure) = dispatch(&cli, &mut console) {
        console.fail(&failure);
    }
    console.finish()
}

fn dispatch(cli: &Cli, console: &mut Console) -> Result<()> {
    Isa::from_env().map_err(Failure::wrong_call)?;
    match &cli.command {
        Command::Decode(args) => decode::run(args, &cli.shared, console),
        Command::Encode(args) => encode::run(args, &cli.shared, console),
        Command::Transcode(args) => transcode::run(args, &cli.shared, console),
        Command::Convert(args) => convert::run(args, &cli.shared, console),
        Command::Info(args) => info::run(args, console),
        Command::Devices => devices::run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "wavelane", &mut script);
            output::print(&script)
        }
        Command::Man => output::print(&man_page().map_err(Failure::on_stdout)?),
    }
}

/// One page for the whole command, with a section for each subcommand's options.
fn man_page() -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    let man = clap_mangen::Man::new(Cli::command());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    for command in Cli::command().get_subcommands() {
        let heading = format!(".SH \"WAVELANE {}\"", command.get_name().to_uppercase());
        let name = format!("wavelane {}", command.get_name());
        let man = clap_mangen::Man::new(command.clone().bin_name(name).disable_help_flag(true));
        let mut section = Vec::new();
        man.render_synopsis_section(&mut section)?;
        man.render_description_section(&mut section)?;
        man.render_options_section(&mut section)?;
        let section = String::from_utf8_lossy(&section)
            .replace(".SH SYNOPSIS", &heading)
            .replace(".SH DESCRIPTION", ".PP")
            .replace(".SH OPTIONS\n", "");
        page.write_all(section.as_bytes())?;
    }
    man.render_extra_section(&mut page)?;
    Ok(page)
}
