//! The `wavelane` command.

fn main() -> std::process::ExitCode {
    wavelane_cli::run(std::env::args_os()).into()
}
