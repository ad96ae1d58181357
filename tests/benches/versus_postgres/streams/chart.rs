//! An SVG chart of what streams gain over per-block: a line for each experiment, a mark for each state.

use super::experiment::Outcome;
use super::setup::{AUTO, PER_BLOCK, State};

const WIDTH: f64 = 860.0;
const LEFT: f64 = 300.0;
const RIGHT: f64 = WIDTH - 30.0;
const TOP: f64 = 70.0;
const LINE_HEIGHT: f64 = 22.0;

/// The whole picture.
pub fn draw(outcomes: &[Outcome<'_>]) -> String {
    let point = |outcome: &Outcome<'_>| {
        let (speedup, _) = (outcome.cells.get(AUTO)?).speedup_over(outcome.cells.get(PER_BLOCK)?);
        Some((
            outcome.experiment.title.clone(),
            outcome.state,
            speedup.log2(),
        ))
    };
    let points: Vec<(String, State, f64)> = outcomes.iter().filter_map(point).collect();
    let lines: Vec<&[(String, State, f64)]> =
        points.chunk_by(|left, right| left.0 == right.0).collect();
    let powers = || points.iter().map(|point| point.2);
    let lowest: f64 = powers().fold(-1.0, f64::min).floor();
    let highest: f64 = powers().fold(1.0, f64::max).ceil();
    let x_of = |power: f64| LEFT + (RIGHT - LEFT) * (power - lowest) / (highest - lowest);
    let bottom: f64 = TOP + LINE_HEIGHT * lines.len() as f64;
    let height: f64 = bottom + 55.0;

    let mut svg: String = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
         viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n"
    );
    svg += &text(
        WIDTH / 2.0,
        20.0,
        "middle",
        "Read streams against per-block reads, on one job",
    );
    for (place, state) in State::ALL.into_iter().enumerate() {
        let x: f64 = LEFT + 130.0 * place as f64;
        svg += &(mark(x, 50.0, state) + &text(x + 12.0, 50.0, "start", state.name()));
    }
    for power in lowest as i32..=highest as i32 {
        let x: f64 = x_of(power.into());
        svg += &line(
            (x, TOP),
            (x, bottom),
            if power == 0 { "black" } else { "#ccc" },
        );
        svg += &text(
            x,
            bottom + 14.0,
            "middle",
            &format!("{}×", 2_f64.powi(power)),
        );
    }
    let axis: &str = "Speed of the stream over per-block (logarithmic; right of 1× is faster)";
    svg += &text((LEFT + RIGHT) / 2.0, bottom + 38.0, "middle", axis);
    for (place, points) in lines.iter().enumerate() {
        let y: f64 = TOP + LINE_HEIGHT * (place as f64 + 0.5);
        svg += &(line((LEFT, y), (RIGHT, y), "#eee") + &text(LEFT - 10.0, y, "end", &points[0].0));
        svg.extend(
            points
                .iter()
                .map(|(_, state, power)| mark(x_of(*power), y, *state)),
        );
    }
    svg + "</svg>\n"
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(
        "<text x='{x:.1}' y='{:.1}' text-anchor='{anchor}'>{words}</text>\n",
        y + 4.5
    )
}

fn line((x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) -> String {
    format!("<path d='M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}' stroke='{colour}'/>\n")
}

/// The states differ in shape too, for readers who cannot tell the colours apart.
fn mark(x: f64, y: f64, state: State) -> String {
    let (shape, colour): (&str, &str) = match state {
        State::Cold => ("m-5 -5h10v10h-10z", "#56b4e9"),
        State::Direct => ("m0 -7l7 7l-7 7l-7 -7z", "#0072b2"),
        State::PageCached => ("m0 -6l6 11h-12z", "#e69f00"),
        State::InPool => ("m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0", "#d55e00"),
    };
    format!("<path d='M{x:.1} {y:.1}{shape}' fill='{colour}' fill-opacity='0.85'/>\n")
}
