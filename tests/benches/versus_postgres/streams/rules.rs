//! Targets, and the judging of a trial against them.

use tests::PAGE_SIZE;

use super::sample::Sample;
use super::setup::{AUTO, PER_BLOCK};
use super::statistics::Sorted;
use super::trial::{Cell, Cells};

/// A cold target is also met at this share of the device's limit.
const DEVICE_SHARE: f64 = 0.85;
/// A bound this close to parity is also met when the confidence interval reaches it.
const PARITY_MARGIN: f64 = 0.05;
/// No noise explains a figure that is this many times its bound.
const CLEAR_LEAD: f64 = 2.0;

/// A target for one trial.
#[derive(Clone)]
pub struct Rule {
    /// Its wording. The summary merges the findings that share it.
    pub target: &'static str,
    /// The figure's bound: the most for [`Test::Flat`], else the least.
    pub bound: f64,
    /// What the figure is.
    pub test: Test,
}

/// A ratio between the sides of a trial.
#[derive(Clone)]
pub enum Test {
    /// How many times fewer reads `auto` makes than per-block.
    FewerReads,
    /// How many times faster one side is than another.
    Faster {
        /// The side that is judged.
        side: String,
        /// Its baseline.
        rival: &'static str,
    },
    /// How many times faster `auto` is than PostgreSQL's best.
    FasterThanPostgres,
    /// The largest ratio between any two sides.
    Flat,
}

/// Whether a target is met, and on what ground.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The figure reaches the bound.
    Met,
    /// Its confidence interval does.
    WithinInterval,
    /// The device is nearly at its limit.
    AtDeviceLimit,
    /// None of those.
    Missed,
}

/// A rule, applied.
pub struct Finding {
    /// The rule's wording.
    pub target: &'static str,
    /// The side that was judged.
    pub side: String,
    /// The ratio.
    pub figure: f64,
    /// Its 95% confidence interval.
    pub interval: Option<(f64, f64)>,
    /// The side's reading speed as a share of the device's limit.
    pub device_share: Option<f64>,
    /// The result.
    pub verdict: Verdict,
}

impl Rule {
    /// `side` must be `bound` times as fast as per-block.
    pub fn over_per_block(target: &'static str, side: &str, bound: f64) -> Self {
        let test: Test = Test::Faster {
            side: side.to_owned(),
            rival: PER_BLOCK,
        };
        Self::new(target, test, bound)
    }

    /// Any rule.
    pub fn new(target: &'static str, test: Test, bound: f64) -> Self {
        Self {
            target,
            bound,
            test,
        }
    }

    /// The sides that need many rounds, because noise could carry them across the bound.
    pub fn close_sides(&self) -> Vec<&str> {
        match &self.test {
            Test::Faster { side, rival } => vec![side, rival],
            _ => Vec::new(),
        }
    }

    /// Whether more rounds of [`Self::close_sides`] would be wasted, as the bound is far exceeded.
    pub fn is_clear(&self, cells: &Cells) -> bool {
        let is_far = |finding: Finding| finding.figure > CLEAR_LEAD * self.bound;
        self.close_sides().is_empty() || self.judge(cells, None).is_some_and(is_far)
    }

    fn is_near_parity(&self) -> bool {
        (self.bound - 1.0).abs() <= PARITY_MARGIN
    }

    /// Judges `cells`. `device_limit` is in bytes per second, for a cold trial. A rule about
    /// PostgreSQL finds nothing if that took no part.
    pub fn judge(&self, cells: &Cells, device_limit: Option<f64>) -> Option<Finding> {
        let cell = |label: &str| cells.get(label).unwrap();
        Some(match &self.test {
            Test::Faster { side, rival } => self.judge_speed(cell(side), cell(rival), device_limit),
            Test::FasterThanPostgres => {
                self.judge_speed(cell(AUTO), cells.best_postgres()?, device_limit)
            }
            Test::FewerReads => {
                let reads = |label: &str| cell(label).median(|sample: &Sample| sample.reads);
                let figure: f64 = reads(PER_BLOCK) / reads(AUTO);
                self.finding(AUTO, figure, figure >= self.bound)
            }
            Test::Flat => {
                let pairs = (cells.0.iter())
                    .flat_map(|fast: &Cell| cells.0.iter().map(move |slow: &Cell| (fast, slow)));
                let ratios: Sorted = pairs
                    .map(|(fast, slow)| fast.speedup_over(slow).0)
                    .collect();
                let figure: f64 = ratios.quantile(1.0);
                self.finding("all", figure, figure <= self.bound)
            }
        })
    }

    fn judge_speed(&self, side: &Cell, rival: &Cell, device_limit: Option<f64>) -> Finding {
        let (figure, interval): (f64, Option<(f64, f64)>) = side.speedup_over(rival);
        let bytes_per_second: f64 = side.median(|sample: &Sample| {
            sample.blocks_read * PAGE_SIZE as f64 * 1000.0 / sample.milliseconds
        });
        let device_share: Option<f64> = device_limit.map(|limit: f64| bytes_per_second / limit);
        let verdict: Verdict = if figure >= self.bound {
            Verdict::Met
        } else if self.is_near_parity() && interval.is_some_and(|(_, high)| high >= self.bound) {
            Verdict::WithinInterval
        } else if device_share.is_some_and(|share: f64| share >= DEVICE_SHARE) {
            Verdict::AtDeviceLimit
        } else {
            Verdict::Missed
        };
        Finding {
            interval,
            device_share,
            verdict,
            ..self.finding(&side.label, figure, false)
        }
    }

    fn finding(&self, side: &str, figure: f64, is_met: bool) -> Finding {
        Finding {
            target: self.target,
            side: side.to_owned(),
            figure,
            interval: None,
            device_share: None,
            verdict: match is_met {
                true => Verdict::Met,
                false => Verdict::Missed,
            },
        }
    }
}
