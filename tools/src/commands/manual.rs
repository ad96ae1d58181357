//! `man`: one page with every command on it, where the generator would make a page for each.

use std::io;

use clap::{Command, CommandFactory};
use clap_mangen::Man;

use crate::arguments::Arguments;

pub fn render() -> io::Result<Vec<u8>> {
    let program: Command = Arguments::command();
    let mut page: Vec<u8> = Vec::new();
    let overview: Man = Man::new(program.clone());
    overview.render_title(&mut page)?;
    overview.render_name_section(&mut page)?;
    overview.render_synopsis_section(&mut page)?;
    for command in program.get_subcommands() {
        let about: String = command
            .get_about()
            .map(ToString::to_string)
            .unwrap_or_default();
        let mut options: Vec<u8> = Vec::new();
        Man::new(command.clone().disable_help_flag(true)).render_options_section(&mut options)?;
        let options: String = String::from_utf8_lossy(&options).replace(".SH OPTIONS\n", "");
        page.extend(format!(".SH \"tools {}\"\n{about}.\n{options}", command.get_name()).bytes());
    }
    overview.render_options_section(&mut page)?;
    overview.render_extra_section(&mut page)?;
    Ok(page)
}
