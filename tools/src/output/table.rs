//! Results laid out for people.

use comfy_table::{CellAlignment, ColumnConstraint, Table, Width, presets};

use super::{Cell, escape_controls};

/// A longer cell is wrapped, so that one huge value cannot pad every row.
const COLUMN_WIDTH_MAX: u16 = 1000;

/// A heading and one line for each row, with numbers to the right.
pub fn render(columns: &[&str], rows: &[Vec<Cell>]) -> String {
    let is_numeric = |column: usize| {
        rows.iter()
            .any(|row| matches!(row[column], Cell::Integer(_) | Cell::Float(_)))
    };
    let heading: Vec<String> = columns.iter().map(ToString::to_string).collect();
    let lines = rows
        .iter()
        .map(|row| row.iter().map(Cell::to_string).collect());
    lay_out(
        [heading].into_iter().chain(lines).collect(),
        &(0..columns.len()).map(is_numeric).collect::<Vec<bool>>(),
    )
}

/// One line for each column of a single row, which fits a terminal where the row would not.
pub fn render_sideways(columns: &[&str], row: &[Cell]) -> String {
    let lines = columns
        .iter()
        .zip(row)
        .map(|(name, cell)| vec![name.to_string(), cell.to_string()]);
    lay_out(lines.collect(), &[false; 2])
}

/// Lines of cells in columns, with whatever would drive a terminal spelled out.
pub fn lay_out(lines: Vec<Vec<String>>, right_aligned: &[bool]) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    for line in lines {
        table.add_row(line.iter().map(|cell| escape_controls(cell)));
    }
    for (column, &is_right_aligned) in table.column_iter_mut().zip(right_aligned) {
        column.set_padding((0, 2));
        column.set_constraint(ColumnConstraint::UpperBoundary(Width::Fixed(
            COLUMN_WIDTH_MAX,
        )));
        if is_right_aligned {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    (table.lines().map(|line| line.trim_end().to_owned() + "\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_displayed_width() {
        let rows = [
            vec!["表".to_owned().into(), 5_u32.into()],
            vec!["a\x1b".to_owned().into(), Cell::Null],
        ];
        assert_eq!(
            render(&["name", "rows"], &rows),
            "name     rows\n表          5\na\\u{1b}\n"
        );
    }

    #[test]
    fn a_huge_cell_pads_no_other() {
        let rows = [
            vec!["x".repeat(100_000).into(), 1_u32.into()],
            vec![Cell::Null, 2_u32.into()],
        ];
        assert!(render(&["a", "b"], &rows).len() < 103_000);
    }
}
