//! Results laid out for people.

use unicode_width::UnicodeWidthStr;

use super::{Cell, escape_controls};

/// A longer cell sticks out instead of widening its column, so one huge value cannot pad every row.
const COLUMN_WIDTH_MAX: usize = 100;

const GAP: usize = 2;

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
pub fn lay_out(mut lines: Vec<Vec<String>>, right_aligned: &[bool]) -> String {
    let mut widths: Vec<usize> = vec![0; right_aligned.len()];
    for line in &mut lines {
        for (cell, width) in line.iter_mut().zip(&mut widths) {
            *cell = escape_controls(cell).into_owned();
            *width = cell.width().min(COLUMN_WIDTH_MAX).max(*width);
        }
    }

    let mut text: String = String::new();
    for line in lines {
        // Spaces are written only once something follows them.
        let mut spaces: usize = 0;
        for ((cell, width), &is_right_aligned) in line.iter().zip(&widths).zip(right_aligned) {
            let padding: usize = width.saturating_sub(cell.width());
            let (before, after) = if is_right_aligned {
                (padding, 0)
            } else {
                (0, padding)
            };
            spaces += before;
            if !cell.is_empty() {
                text.extend(std::iter::repeat_n(' ', std::mem::take(&mut spaces)));
                text.push_str(cell);
            }
            spaces += after + GAP;
        }
        text.push('\n');
    }
    text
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
        assert!(render(&["a", "b"], &rows).len() < 101_000);
    }
}
