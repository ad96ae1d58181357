//! Order statistics, which a few disturbed runs cannot move.

/// Fewer values than this cannot bound a median with 95% confidence.
const INTERVAL_VALUES_MIN: usize = 6;

/// Values in ascending order.
pub struct Sorted(Vec<f64>);

impl FromIterator<f64> for Sorted {
    fn from_iter<Values: IntoIterator<Item = f64>>(values: Values) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Sorted {
    /// The value that `share` of them lie below, interpolated.
    pub fn quantile(&self, share: f64) -> f64 {
        let place: f64 = share * (self.0.len() - 1) as f64;
        let below: f64 = self.0[place.floor() as usize];
        below + (self.0[place.ceil() as usize] - below) * place.fract()
    }

    /// How many values there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The middle value.
    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The interquartile range, as a percentage of the median.
    pub fn spread_percent(&self) -> f64 {
        100.0 * (self.quantile(0.75) - self.quantile(0.25)) / self.median()
    }

    /// The 95% confidence interval of the median, by the sign test, which assumes no distribution.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let count: usize = self.0.len();
        if count < INTERVAL_VALUES_MIN {
            return None;
        }
        // The binomial tail, in logarithms because its first terms underflow.
        let mut term: f64 = count as f64 * 0.5_f64.ln();
        let mut tail: f64 = term.exp();
        let mut rank: usize = 0;
        loop {
            term += ((count - rank) as f64 / (rank + 1) as f64).ln();
            tail += term.exp();
            if tail > 0.025 {
                return Some((self.0[rank], self.0[count - 1 - rank]));
            }
            rank += 1;
        }
    }
}
