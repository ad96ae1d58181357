//! The `tools` binary: arguments in, reports out. The storage logic is all in `engine`.

mod arguments;
mod commands;
mod console;
mod destination;
mod load;
mod output;
mod report;
mod runner;
mod values;

use std::process::ExitCode;

use arguments::Arguments;
use console::Console;

fn main() -> ExitCode {
    let arguments: Arguments = Arguments::of_process();
    let console: Console = Console::new();
    if let Err(failure) = commands::run(&arguments, &console) {
        console.fail(&failure);
    }
    console.exit_code()
}
