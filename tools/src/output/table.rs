//! Results laid out for people.

use comfy_table::{CellAlignment, Table, presets};

use super::{Cell, escape_controls};

/// One line per row; but a single row, as most reports have, is turned on its side to fit a terminal.
pub fn render(columns: &[&str], rows: &[Vec<Cell>]) -> String {
    let mut table: Table = Table::new();
    table.load_style(presets::NOTHING);
    match rows {
        [] => return String::new(),
        [row] => {
            for (name, cell) in columns.iter().zip(row) {
                table.add_row([
                    escape_controls(name).into(),
                    styled(cell).set_alignment(CellAlignment::Left),
                ]);
            }
        }
        _ => {
            let heading = |(name, cell): (&&str, &Cell)| {
                comfy_table::Cell::new(escape_controls(name)).set_alignment(alignment(cell))
            };
            table.set_header(columns.iter().zip(&rows[0]).map(heading));
            table.add_rows(rows.iter().map(|row| row.iter().map(styled)));
        }
    }
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt() + "\n"
}

fn styled(cell: &Cell) -> comfy_table::Cell {
    comfy_table::Cell::new(escape_controls(&cell.to_string())).set_alignment(alignment(cell))
}

fn alignment(cell: &Cell) -> CellAlignment {
    match cell {
        Cell::Integer(_) | Cell::Float(_) => CellAlignment::Right,
        Cell::Null | Cell::Text(_) => CellAlignment::Left,
    }
}
